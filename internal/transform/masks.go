package transform

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/mask"
)

// fitMasks fills maskers.
func (p *Projection) fitMasks(key mask.Key) error {
	for _, i := range p.SourceColumns {
		c := p.Source.Columns[i]
		m := p.mapping.MaskOf(c.Name)
		if m == mask.Clear {
			continue
		}
		masker, err := mask.For(m, c, key)
		if err != nil {
			return p.refuse(fmt.Sprintf("cannot have the mask %s on column %s, which %v", m, c.Name, err), "give it the mask nullify, or put it under exclude_columns")
		}
		if p.maskers == nil {
			p.maskers = make([]*mask.Masker, len(p.Source.Columns))
		}
		p.maskers[i], p.lacksKey = masker, p.lacksKey || m.Keyed() && key.IsZero()
	}
	if p.maskers == nil {
		return nil
	}
	if p.mapping.Mode.Incremental() && p.HasMaskedKey() { // Rows that commit late are looked up on the target by their keys.
		return p.refuse("has a mask in its key, which an incremental load cannot have", "use a mode that loads all rows")
	}
	isMasked := func(column string) bool { return p.mapping.MaskOf(column).Rewrites() }
	for _, column := range DerivedColumns(p.Source, isMasked, nil) {
		if p.mapping.Columns != nil && !p.mapping.Withholds(column) {
			return p.refuse("lists the column "+column+", which is computed from a masked one", "mask it too, or take it out of columns")
		}
	}
	return nil
}

// MaskerOf returns that of the source's column at an index, or nil.
func (p *Projection) MaskerOf(column int) *mask.Masker {
	if p.maskers == nil || column < 0 {
		return nil
	}
	return p.maskers[column]
}

// MaskOf returns that of one of the source's columns.
func (p *Projection) MaskOf(column string) mask.Mask { return p.mapping.MaskOf(column) }

// HasMasks reports whether any column is masked.
func (p *Projection) HasMasks() bool { return p.maskers != nil }

// HasMaskedKey reports whether the target has other values in the key than the source. It then sorts its rows in another order,
// and no key of the source may be stored or sent there.
func (p *Projection) HasMaskedKey() bool {
	return slices.ContainsFunc(p.KeyColumns(), p.mapping.Withholds)
}

// maskedPrefix returns how much of a masked column an index holds, where it holds a prefix of the source's. The whole of a hash
// keeps rows apart, and a part of it may not.
func maskedPrefix(masker *mask.Masker, prefix int) int {
	switch {
	case masker == nil || prefix == 0 || masker.Mask == mask.Nullify:
		return prefix
	case masker.Length() <= mask.HashLength:
		return 0
	}
	return mask.HashLength
}
