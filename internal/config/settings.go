package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/replicatord/replicatord/internal/fault"
)

// settings reads typed values. It keeps the first error, so callers check once.
type settings struct {
	values values
	// share is how many pipelines the process runs. Zero means one.
	share int
	err   error
}

func (s *settings) fail(v value, err error) {
	if s.err == nil && err != nil {
		s.err = fault.At(v.origin, err)
	}
}

func (s *settings) invalid(v value, key, remedy string) {
	s.fail(v, fault.New(fault.ConfigInvalid, fmt.Sprintf("%s cannot be %q", key, v.text), remedy))
}

func (s *settings) one(key string) (value, bool) {
	if len(s.values[key]) == 0 {
		return value{}, false
	}
	return s.values[key][0], true
}

// contradict records an error for a key that cannot be combined with another.
func (s *settings) contradict(key, what, remedy string) {
	v, _ := s.one(key)
	s.fail(v, fault.New(fault.ConfigInvalid, what, remedy))
}

func (s *settings) has(key string) bool { return len(s.values[key]) > 0 }

func (s *settings) name(key, fallback string) string {
	v, ok := s.one(key)
	if !ok {
		return fallback
	}
	if n := utf8.RuneCountInString(v.text); n == 0 || n > 64 || len(v.text) > 255 || !utf8.ValidString(v.text) ||
		v.text != strings.TrimSpace(v.text) {
		s.invalid(v, key, "give it 1 to 64 characters, without spaces around them")
	}
	return v.text
}

// choice returns one of the allowed values; the first is the default.
func (s *settings) choice(key string, allowed ...string) string {
	v, ok := s.one(key)
	if !ok {
		return allowed[0]
	}
	text := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(v.text)), "-", "_")
	if !slices.Contains(allowed, text) {
		s.invalid(v, key, "use one of "+strings.Join(allowed, ", "))
	}
	return text
}

func (s *settings) flag(key string, fallback bool) bool {
	if _, given := s.one(key); !given {
		return fallback
	}
	return slices.Contains([]string{"true", "yes", "on"}, s.choice(key, "true", "false", "yes", "no", "on", "off"))
}

func bounded[T cmp.Ordered](s *settings, key string, fallback, least, most T, parse func(string) (T, error), remedy string) T {
	v, ok := s.one(key)
	if !ok {
		return fallback
	}
	n, err := parse(strings.TrimSpace(v.text))
	if err != nil || n < least || n > most {
		s.invalid(v, key, remedy)
	}
	return n
}

func (s *settings) duration(key string, fallback, least, most time.Duration) time.Duration {
	parse := func(text string) (time.Duration, error) {
		return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	}
	return bounded(s, key, fallback, least, most, parse, fmt.Sprintf("give a duration with its unit (s, m or h), from %gs to %gh", least.Seconds(), most.Hours()))
}

const day = 24 * time.Hour

// days is duration for a setting that may also be given in days, as 7d.
func (s *settings) days(key string, fallback, least, most time.Duration) time.Duration {
	parse := func(text string) (time.Duration, error) {
		text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
		if count, inDays := strings.CutSuffix(text, "d"); inDays {
			n, err := strconv.ParseUint(count, 10, 16)
			return time.Duration(n) * day, err
		}
		return time.ParseDuration(text)
	}
	return bounded(s, key, fallback, least, most, parse, fmt.Sprintf("give a duration such as 36h or 7d, from %gs to %dd", least.Seconds(), most/day))
}

func (s *settings) size(key string, fallback, least, most uint64) int {
	example := "1.5MiB"
	if least > humanize.MiByte {
		example = "1.5GiB"
	}
	remedy := fmt.Sprintf("give a size such as %s, from %s to %s", example, humanize.IBytes(least), humanize.IBytes(most))
	if v, _ := s.one(key); strings.Contains(v.text, ",") { // ParseBytes drops commas, so it would read 1,5GiB as 15GiB
		s.invalid(v, key, remedy)
	}
	return int(bounded(s, key, fallback, least, most, humanize.ParseBytes, remedy))
}

func (s *settings) number(key string, fallback, least, most int) int {
	return bounded(s, key, fallback, least, most, strconv.Atoi, fmt.Sprintf("give a whole number from %d to %d", least, most))
}

func (s *settings) text(key string) string {
	v, _ := s.one(key)
	return strings.TrimSpace(v.text)
}

func (s *settings) address(key, usualPort string) string {
	_, port, _ := net.SplitHostPort(s.text(key))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && s.text(key) != "" {
		v, _ := s.one(key)
		s.invalid(v, key, fmt.Sprintf("write it as 127.0.0.1:%s, or :%[1]s for every interface", usualPort))
	}
	return s.text(key)
}
