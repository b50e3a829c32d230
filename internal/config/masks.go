package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/server"
)

func (s *settings) masks() (masks map[string]mask.Mask) {
	for pair := range slices.Chunk(s.values["mask"], 2) {
		if masks == nil {
			masks = map[string]mask.Mask{}
		}
		column := strings.ToLower(strings.TrimSpace(pair[0].text))
		if column == "" || masks[column] != mask.Clear {
			s.invalid(pair[0], "a column under mask", "name each column once")
		}
		masks[column] = s.mask(pair[1])
	}
	return masks
}

func (s *settings) mask(v value) mask.Mask {
	name, argument, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(v.text), "-", "_"), ":")
	kept, _ := strconv.Atoi(strings.TrimSpace(argument))
	switch m := mask.Mask(strings.TrimSpace(name)); {
	case argument == "" && slices.Contains([]mask.Mask{mask.Hash, mask.Email, mask.Redact, mask.Nullify}, m):
		return m
	case m != "keep_last" || kept < 1 || kept > mask.MostKept:
		s.invalid(v, "a mask", fmt.Sprintf("use hash, email, redact, nullify, or {keep_last: N} with a number from 1 to %d", mask.MostKept))
	}
	return mask.KeepLast(kept)
}

// maskKey takes the key from mask_key or mask_key_file, whichever has the higher rank.
func (s *settings) maskKey(r filter.Rules) mask.Key {
	const makeOne = "make one with `openssl rand -hex 32`, keep it secret, and give it as mask_key_file or mask_key"
	inline, hasInline := s.one("mask_key")
	file, hasFile := s.one("mask_key_file")
	given, text := inline, inline.text
	switch {
	case !hasInline && !hasFile:
		if at := slices.IndexFunc(r.Tables, func(p filter.Pattern) bool { return p.Settings != nil && p.Settings.NeedsKey() }); at >= 0 {
			s.fail(s.values["tables"][at], fault.New(fault.ConfigInvalid, "the masks hash and email need a key, and none is given", makeOne))
		}
		return mask.Key{}
	case inline.rank == file.rank:
		s.fail(file, fault.New(fault.ConfigInvalid, "there is a mask key from "+inline.origin+" too", "keep one of the two"))
	case file.rank > inline.rank:
		var err error
		given = file
		text, err = server.ReadSecret(strings.TrimSpace(file.text), "mask key", "mask_key_file")
		s.fail(file, err)
	}
	if text = strings.TrimSpace(text); utf8.RuneCountInString(text) < mask.ShortestKey {
		s.fail(given, fault.New(fault.ConfigInvalid, fmt.Sprintf("the mask key has fewer than %d characters", mask.ShortestKey), makeOne))
	}
	return mask.NewKey(text)
}
