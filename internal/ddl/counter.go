package ddl

import (
	"strconv"
	"strings"
)

// Counter returns the next AUTO_INCREMENT value from the output of SHOW CREATE TABLE. Servers do not print it if it is 1.
func Counter(shown string) uint64 {
	option := counter.FindString(shown)
	next, _ := strconv.ParseUint(option[strings.LastIndex(option, "=")+1:], 10, 64)
	return max(next, 1)
}
