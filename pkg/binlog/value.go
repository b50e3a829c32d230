package binlog

import (
	"math"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// append adds the cell for a stored value.
func (c *column) append(row change.Row, value []byte) (change.Row, error) {
	if c.kind == schema.Bytes || c.kind == schema.Geometry {
		return c.appendString(row, value)
	}
	row, mark := cell.Open(row)
	var err error
	switch c.kind {
	case schema.Integer:
		if n := cell.LittleEndian(value); c.def.Unsigned {
			row = strconv.AppendUint(row, n, 10)
		} else {
			row = strconv.AppendInt(row, cell.Signed(n, len(value)), 10)
		}
	case schema.Decimal:
		row = cell.AppendDecimal(row, value, int(c.size), int(c.scale))
	case schema.Float:
		// The value is printed as a double. The server parses a double first, so it would round the shortest 32-bit
		// text twice.
		row = strconv.AppendFloat(row, float64(math.Float32frombits(uint32(cell.LittleEndian(value)))), 'g', -1, 64)
	case schema.Double:
		row = strconv.AppendFloat(row, math.Float64frombits(cell.LittleEndian(value)), 'g', -1, 64)
	case schema.Bit:
		row = strconv.AppendUint(row, cell.BigEndian(value), 10)
	case schema.Enum, schema.Set:
		n := cell.LittleEndian(value)
		row, err = strconv.AppendUint(row, n, 10), c.checkMembers(n)
	case schema.JSON:
		row, err = jsondoc.AppendStored(row, value)
	default:
		row = c.appendTemporal(row, value)
	}
	return cell.Close(row, mark), err
}

func (c *column) checkMembers(n uint64) error {
	for _, member := range c.def.Unsure {
		if c.kind == schema.Enum && n == uint64(member) || c.kind == schema.Set && n>>(member-1)&1 == 1 {
			return ErrUnknownMember
		}
	}
	return nil
}

func (c *column) appendString(row change.Row, value []byte) (change.Row, error) {
	switch {
	case c.compressed && len(value) > 0 && value[0] == 0:
		value = value[1:]
	case c.compressed && len(value) > 0:
		var err error
		if value, err = inflate(value); err != nil {
			return row, err
		}
	case int64(len(value)) < c.size && (c.def.Kind == schema.Packed || c.def.Base == "binary"):
		// The binlog leaves out trailing zeros.
		row, mark := cell.Open(row)
		return cell.Close(append(append(row, value...), make([]byte, int(c.size)-len(value))...), mark), nil
	}
	return row.Append(value), nil
}

func (c *column) appendTemporal(dst, value []byte) []byte {
	scale := int(c.scale)
	switch {
	case c.kind == schema.Year && value[0] == 0:
		return append(dst, "0000"...) // "0" would load as 2000
	case c.kind == schema.Year:
		return strconv.AppendUint(dst, 1900+uint64(value[0]), 10)
	case c.kind == schema.Date:
		n := cell.LittleEndian(value)
		return cell.AppendDate(dst, n>>9, n>>5&15, n&31)
	case c.old && scale == 0:
		return c.appendOldWhole(dst, value)
	case c.old:
		return c.appendOldFractional(dst, value)
	}
	// The fraction takes a byte for every two digits.
	width := (scale + 1) / 2
	unit := [...]uint64{0, 10000, 100, 1}[width]
	whole := len(value) - width
	micros := cell.BigEndian(value[whole:]) * unit
	switch c.kind {
	case schema.Timestamp:
		return appendTimestamp(dst, cell.BigEndian(value[:whole]), micros, scale)
	case schema.DateTime:
		return cell.AppendPackedDateTime(dst, (cell.BigEndian(value[:whole])-1<<39)<<24|micros, scale)
	}
	// A TIME is stored as one biased number, so the fraction of a negative time borrows from its seconds.
	n := int64(cell.BigEndian(value)) - 1<<(8*len(value)-1)
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	return cell.AppendPackedTime(dst, n>>(8*width)<<24|n&(1<<(8*width)-1)*int64(unit), scale)
}

func appendTimestamp(dst []byte, seconds, micros uint64, scale int) []byte {
	if seconds == 0 && micros == 0 {
		return cell.AppendPackedDateTime(dst, 0, scale)
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	dst = append(cell.AppendDate(dst, uint64(year), uint64(month), uint64(day)), ' ')
	return cell.AppendClock(dst, seconds/3600%24, seconds/60%60, seconds%60, micros, scale)
}

// appendOldWhole prints the formats from before MySQL 5.6, which hold the digits as a number.
func (c *column) appendOldWhole(dst, value []byte) []byte {
	n := cell.LittleEndian(value)
	switch c.kind {
	case schema.Timestamp:
		return appendTimestamp(dst, n, 0, 0)
	case schema.DateTime:
		dst = append(cell.AppendDate(dst, n/1e10, n/1e8%100, n/1e6%100), ' ')
		n %= 1e6
	default:
		if s := cell.Signed(n, len(value)); s < 0 {
			dst, n = append(dst, '-'), uint64(-s)
		}
	}
	return cell.AppendClock(dst, n/1e4, n/100%100, n%100, 0, 0)
}

// appendOldFractional prints the formats of MariaDB 5.3, which count in units of the last digit.
func (c *column) appendOldFractional(dst, value []byte) []byte {
	scale := int(c.scale)
	unit := uint64(math.Pow10(6 - scale))
	if c.kind == schema.Timestamp {
		return appendTimestamp(dst, cell.BigEndian(value[:4]), cell.BigEndian(value[4:])*unit, scale)
	}
	micros := cell.BigEndian(value) * unit
	if c.kind == schema.DateTime {
		days := micros / (86400 * 1e6)
		dst = append(cell.AppendDate(dst, days/32/13, days/32%13, days%32), ' ')
		micros %= 86400 * 1e6
	} else if zero := uint64(839 * 3600 * 1e6); micros < zero {
		dst, micros = append(dst, '-'), zero-micros
	} else {
		micros -= zero
	}
	seconds := micros / 1e6
	return cell.AppendClock(dst, seconds/3600, seconds/60%60, seconds%60, micros%1e6, scale)
}
