package cell

import (
	"errors"
	"strconv"
)

// ErrMalformed says that stored bytes do not have the form of their type.
var ErrMalformed = errors.New("malformed value")

// BigEndian reads up to eight bytes.
func BigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

// LittleEndian reads up to eight bytes.
func LittleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

// Signed extends the sign of an integer of size bytes.
func Signed(n uint64, size int) int64 {
	shift := 64 - 8*size
	return int64(n<<shift) >> shift
}

// Length reads MySQL's length-encoded integer. Size is 0 if it is cut short.
func Length(b []byte) (n uint64, size int) {
	if len(b) == 0 {
		return 0, 0
	}
	switch b[0] {
	case 0xfc:
		size = 3
	case 0xfd:
		size = 4
	case 0xfe:
		size = 9
	default:
		return uint64(b[0]), 1
	}
	if len(b) < size {
		return 0, 0
	}
	return LittleEndian(b[1:size]), size
}

// appendPadded appends n with leading zeros up to width digits.
func appendPadded(dst []byte, n uint64, width int) []byte {
	for limit := uint64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendUint(dst, n, 10)
}

// A DECIMAL is stored in groups of up to nine digits; this is each one's size.
func groupSize(digits int) int { return int("\x00\x01\x01\x02\x02\x03\x03\x04\x04\x04"[digits]) }

// DecimalSize is the bytes that a stored DECIMAL takes, or 0 if none is like that.
func DecimalSize(precision, scale int) int {
	whole := precision - scale
	if whole < 0 {
		return 0
	}
	return whole/9*4 + groupSize(whole%9) + scale/9*4 + groupSize(scale%9)
}

// AppendDecimal prints a stored DECIMAL of exactly DecimalSize bytes.
func AppendDecimal(dst, stored []byte, precision, scale int) []byte {
	var invert byte
	if stored[0]&0x80 == 0 {
		invert = 0xff
		dst = append(dst, '-')
	}
	sign := byte(0x80)
	group := func(digits int) (n uint64) {
		size := groupSize(digits)
		for _, c := range stored[:size] {
			n = n<<8 | uint64(c^invert^sign)
			sign = 0
		}
		stored = stored[size:]
		return n
	}
	started := false
	for whole := precision - scale; whole > 0; {
		digits := (whole-1)%9 + 1
		if n := group(digits); started {
			dst = appendPadded(dst, n, digits)
		} else if n > 0 {
			dst, started = strconv.AppendUint(dst, n, 10), true
		}
		whole -= digits
	}
	if !started {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; scale > 0; scale -= 9 {
		dst = appendPadded(dst, group(min(scale, 9)), min(scale, 9))
	}
	return dst
}

// AppendDate prints a date, valid or not.
func AppendDate(dst []byte, year, month, day uint64) []byte {
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, month, 2), '-')
	return appendPadded(dst, day, 2)
}

// AppendClock prints a time of day or a duration, with scale fractional digits.
func AppendClock(dst []byte, hour, minute, second, micros uint64, scale int) []byte {
	dst = append(appendPadded(dst, hour, 2), ':')
	dst = append(appendPadded(dst, minute, 2), ':')
	dst = appendPadded(dst, second, 2)
	if scale == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), micros, 6)
	return dst[:len(dst)-6+scale]
}

// AppendPackedTime prints the server's 64-bit form of a TIME.
func AppendPackedTime(dst []byte, packed int64, scale int) []byte {
	if packed < 0 {
		dst, packed = append(dst, '-'), -packed
	}
	clock := uint64(packed) >> 24
	return AppendClock(dst, clock>>12&0x3ff, clock>>6&63, clock&63, uint64(packed)&0xffffff, scale)
}

// AppendPackedDate prints the date in the server's 64-bit form of a DATETIME.
func AppendPackedDate(dst []byte, packed uint64) []byte {
	date := packed >> 41
	return AppendDate(dst, date>>5/13, date>>5%13, date&31)
}

// AppendPackedDateTime prints the server's 64-bit form of a DATETIME.
func AppendPackedDateTime(dst []byte, packed uint64, scale int) []byte {
	clock := packed >> 24
	return AppendClock(append(AppendPackedDate(dst, packed), ' '), clock>>12&31, clock>>6&63, clock&63, packed&0xffffff, scale)
}
