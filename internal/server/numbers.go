package server

import (
	"errors"
	"regexp"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/fault"
)

// MySQL and MariaDB share their error numbers below 1900, and from 3000 to 3060. The other
// 3000s and the 6000s are MySQL's, and the 1900s MariaDB's. Each gives the 4000s a meaning of its
// own: those in this file are, on the other flavor, of features that we never use.

// Server error numbers that callers act on.
const (
	ErrAccessDenied           = 1045
	ErrNoSuchColumn           = 1054
	ErrDuplicateKey           = 1062
	ErrNoSuchKey              = 1176
	ErrDeadlock               = 1213
	ErrNotSupported           = 1235
	ErrBinlogRead             = 1236
	ErrDefinitionChanged      = 1412
	ErrTriggerInOtherDatabase = 1435
	ErrHasChild               = 1451
	ErrNoParent               = 1452
	ErrOutOfRange             = 1690
	ErrOnlineLogTooBig        = 1799
	ErrSeveralChannels        = 3079
	ErrReplicationHook        = 3100
)

const (
	errNoSuchDatabase  = 1049
	errNoSuchSession   = 1094
	errUnknown         = 1105
	errNoSuchTable     = 1146
	errPacketTooLarge  = 1153
	errLockWaitTimeout = 1205
	errUnknownLogin    = 1251
	errNoSuchEvent     = 1539
)

// Number returns the server's error number in err, or 0.
func Number(err error) uint16 {
	number, _ := serverError(err)
	return number
}

func serverError(err error) (number uint16, message string) {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number, e.Message
	}
	return 0, ""
}

// Absent reports whether an error says that there is no such table or database.
func Absent(err error) bool { return Number(err) == errNoSuchTable || Number(err) == errNoSuchDatabase }

// NoSuchSession reports whether a KILL has come too late.
func NoSuchSession(err error) bool { return Number(err) == errNoSuchSession }

// NoSuchEvent reports whether an error says that there is no such scheduled event.
func NoSuchEvent(err error) bool { return Number(err) == errNoSuchEvent }

// Contended reports whether a statement failed only because of another session's locks.
func Contended(err error) bool {
	return Number(err) == errLockWaitTimeout || Number(err) == ErrDeadlock
}

// TooManyConnections reports whether a login has failed for a limit of the server or of the account.
func TooManyConnections(err error) bool {
	return slices.Contains([]uint16{1040, 1203, 1226}, Number(err))
}

// ReadOnly reports whether a statement failed because the server takes no writes.
func ReadOnly(err error) bool { return readOnly(Number(err)) }

// readOnly covers read_only, transaction_read_only and innodb_read_only.
func readOnly(number uint16) bool {
	return slices.Contains([]uint16{1290, 1792, 1836, 1874}, number)
}

// Unexplained reports whether an error's number names no cause: it is "unknown" or "internal", or in the range of proxies and gateways.
func Unexplained(err error) bool {
	const internal, firstOfProxies, lastOfProxies = 1815, 9000, 9999
	number := Number(err)
	return number == errUnknown || number == internal || number >= firstOfProxies && number <= lastOfProxies
}

// toldByText lists the errors whose number has several meanings. The rest of such a message may quote a value, so each has a
// message of ours.
var toldByText = []struct {
	numbers         []uint16
	text            *regexp.Regexp
	code            fault.Code
	message, remedy string
}{
	{
		[]uint16{errUnknown}, regexp.MustCompile(`^The last transaction was aborted due to .* Please retry`), // Aurora
		fault.ServerBusy, "the service aborted the transaction to patch, restart or scale the server", retrying + "look at the service's events",
	},
	{
		[]uint16{9001}, regexp.MustCompile(`^Max connect timeout reached`), // ProxySQL
		fault.ConnectionFailed, "a proxy has no server to pass the session to", retrying + "read the proxy's log",
	},
	{
		[]uint16{errUnknown, 1180}, regexp.MustCompile(`^(wsrep_max_ws_rows|Maximum writeset size) exceeded`), // Galera
		fault.ServerLimit, "a transaction exceeds the cluster's limit on a write set", "raise wsrep_max_ws_size or wsrep_max_ws_rows on the target",
	},
	{
		[]uint16{ErrNotSupported}, regexp.MustCompile(`^` + RelayCannotAnswer),
		fault.SourceNeeded, "the work at hand has a question that a relay cannot answer", "it goes on by itself once the source answers; give a relay's address only as the relay",
	},
	{
		[]uint16{errUnknown}, regexp.MustCompile(`^` + RelayInterrupts),
		fault.ConnectionFailed, "the relay cannot go on from here for now", retrying + "read the relay's log",
	},
}

// These begin a relay's own errors. After the second a reader should connect again: the relay is fetching a damaged
// file anew, or the generation that was asked for has ended.
const (
	RelayCannotAnswer = "A relay answers only questions about its binlog"
	RelayInterrupts   = "The relay has interrupted the stream"
)

const retrying = "replicatord retries by itself; if this lasts, "

// classify must know every fault that passes. Any other is held against the statement
// that met it, which can quarantine a table, or have one copied again.
// No message of a number that it knows may quote a value.
func classify(number uint16) (_ fault.Code, remedy string) {
	if readOnly(number) {
		return fault.ServerBusy, retrying + "point the target at a server that is not read-only"
	}
	switch number {
	case ErrAccessDenied, 1130, 1698, // the password, the host, the socket's owner
		3118, 3955, 4150, 4151: // locked, or blocked after wrong passwords
		return fault.AccessDenied, "check the user and password, and that the account is unlocked, " +
			"allows this host and gets the TLS that it requires"
	case 1820, 1862:
		return fault.AccessDenied, "give the account a new password, or PASSWORD EXPIRE NEVER"
	case errUnknownLogin, 1524:
		return fault.AccessDenied, "give the account a plugin that the server has loaded: " +
			"caching_sha2_password, sha256_password, mysql_native_password or ed25519"
	case 3159:
		return fault.TLSFailed, "set ssl-mode to required or stronger"
	case 1044, 1142, 1143, 1227, 1370:
		return fault.GrantMissing, "grant the account that privilege: the source needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT; " +
			"the target SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX and REFERENCES, also on the state database"
	case 1042, 1043, 1152, 1154, 1155, 1156, 1157, 1158, 1159, 1160, 1161, 1184, 4031, // the network
		1053, 3032, 3168, 6400, 6401, // shutting down, or offline
		1317, 1927, 3169, // killed
		2002, 2003, 2006, 2013: // a client's numbers, from a proxy that has lost its server
		return fault.ConnectionFailed, retrying + "read the server's error log"
	case 1129:
		return fault.ServerBusy, retrying + "run `mysqladmin flush-hosts`, and raise max_connect_errors"
	case errLockWaitTimeout, 1206, ErrDeadlock, 1020, 1684, 1689, 3058, // other sessions' locks, rows and DDL
		1016, 1040, 1135, 1203, 1226, 1637, // too many files, sessions or transactions
		5, 1037, 1041, 3015, 3950, 4081: // memory
		return fault.ServerBusy, retrying + "look for long transactions, and at the server's connections and memory"
	case 1, 3, 23, 27, 1004, 1021, 1026, 1030, 1114, 1180, 1534, 1598, 1878, 3675: // a full disk shows as any of these
		return fault.ServerBusy, retrying + "look at the server's disks and its error log"
	case 1047, // a Galera node that is not in sync
		ErrReplicationHook, 3101, 3177, 3781, 3782, 3796, 3797, 3798, 3799, 4094: // Group Replication, while its members change
		return fault.ServerBusy, retrying + "look at the state of the server's cluster"
	case 1148, 3948, 4166: // local_infile was on when the writer asked, and the next writer asks again
		return fault.ServerBusy, retrying + "set local_infile=OFF on the target, since something on the way refuses LOAD DATA LOCAL"
	case 1197:
		return fault.ServerLimit, "raise max_binlog_cache_size on the target"
	case 3231:
		return fault.ServerLimit, "raise group_replication_transaction_size_limit on each member of the group, or set it to 0"
	case 4082:
		return fault.ServerLimit, "raise connection_memory_limit on that server, or lower batch_bytes and chunk_bytes"
	case errPacketTooLarge, 1301:
		return fault.RowTooLarge, "raise max_allowed_packet on that server"
	}
	return fault.ServerError, "correct what the server names; its error log may say more"
}

// quotesNoValue reports whether a number's message is known to hold only names.
func quotesNoValue(number uint16) bool {
	switch number {
	case errNoSuchDatabase, ErrNoSuchColumn, errNoSuchTable, ErrDefinitionChanged, ErrNoSuchKey,
		1036, 3989, // a read-only table or database
		1038, 1118, // the sort buffer, the size of a row
		1665, 3098, // what the binlog's format or Group Replication asks of a table
		3819, 4025: // a CHECK
		return true
	}
	code, _ := classify(number)
	return code != fault.ServerError
}

// quotesRow reports whether a number's message shows the row on which DDL has failed.
func quotesRow(number uint16) bool {
	switch number {
	case ErrDuplicateKey, 1569, 1586, 1761, 1762, // a key
		1265, 1292, 1366, 1367, 1411, 1525, 1526, 1690, 1916, 1917, 1918, 4095, 4096, // a value that does not fit
		1300, 1977, 3854, // a character
		3140, 3141, 3156, // JSON
		3616, 3617, 3731, 3732: // a coordinate
		return true
	}
	return false
}
