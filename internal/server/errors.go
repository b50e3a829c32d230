package server

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/fault"
)

// Server error numbers that callers act on.
const (
	ErrAccessDenied      = 1045
	ErrNoSuchDatabase    = 1049
	ErrNoSuchColumn      = 1054
	ErrDuplicateKey      = 1062
	ErrNoSuchTable       = 1146
	ErrNoSuchKey         = 1176
	ErrLockWaitTimeout   = 1205
	ErrDeadlock          = 1213
	ErrBinlogRead        = 1236
	ErrReadOnly          = 1290
	ErrHasChild          = 1451
	ErrNoParent          = 1452
	ErrOnlineLogTooBig   = 1799
	ErrDefinitionChanged = 1412
)

// Number returns the server's error number in err, or 0.
func Number(err error) uint16 {
	number, _ := serverError(err)
	return number
}

func serverError(err error) (uint16, string) {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number, e.Message
	}
	if e, ok := errors.AsType[*gomysql.MyError](err); ok {
		return e.Code, e.Message
	}
	return 0, ""
}

const retrying = "replicatord retries by itself; if this lasts, "

// Explain turns a driver's error into a fault. It keeps the server's message,
// so statements that hold rows or keys use ExplainData.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*fault.Error](err); ok {
		return err
	}
	f := &fault.Error{Message: err.Error(), Cause: err}
	if number, message := serverError(err); number != 0 {
		f.Message = fmt.Sprintf("%s (error %d)", message, number)
		f.Code, f.Remedy = classify(number)
		return f
	}
	switch {
	case tlsFailure(err):
		f.Code = fault.TLSFailed
		f.Remedy = "give the URL the server's CA as ssl-ca and a host name that its certificate holds, " +
			"check ssl-cert and ssl-key, or choose a weaker ssl-mode"
	case errors.Is(err, mysql.ErrPktTooLarge):
		f.Code, f.Remedy = classify(1153)
	case connectionFailure(err):
		f.Code, f.Remedy = fault.ConnectionFailed, retrying+"check the address, the network and that the server is up"
		if errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) {
			f.Message = "the connection was closed, or the server fell silent"
		}
	default:
		f.Code, f.Remedy = fault.ServerError, "check that the address is a MySQL or MariaDB server, and read its error log"
	}
	return f
}

// ExplainData is Explain for statements that hold rows or keys. It withholds
// every server message that is not known to be free of values.
func ExplainData(err error) error {
	number, _ := serverError(err)
	if code, _ := classify(number); number == 0 || code != fault.ServerError {
		return Explain(err)
	}
	switch number {
	case ErrNoSuchDatabase, ErrNoSuchColumn, ErrNoSuchTable, ErrDefinitionChanged, ErrNoSuchKey, 1038, 1665, 3819, 4025:
		return Explain(err)
	}
	return &fault.Error{
		Code: fault.ServerError, Cause: err,
		Message: fmt.Sprintf("the server answered with error %d (its text may hold row content and is withheld)", number),
		Remedy:  fmt.Sprintf("look the number up with `perror %d`, and compare the table's definition on both servers", number),
	}
}

// ExplainDDL is Explain for DDL on a table with rows. It withholds the messages
// that quote the row on which the statement failed.
func ExplainDDL(err error) error {
	switch Number(err) {
	case 1062, 1265, 1292, 1366, 1367, 1411, 1526, 1586, 1690, 3140, 3141, 3156, 3854:
		return ExplainData(err)
	}
	return Explain(err)
}

func classify(number uint16) (fault.Code, string) {
	switch number {
	case ErrAccessDenied, 1130, 1251, 1524, 1698, 1820, 1862, 3118, 3955, 4151:
		return fault.AccessDenied, "check the user and password, and that the account is unlocked, " +
			"allows this host and gets the TLS that it requires"
	case 3159:
		return fault.TLSFailed, "set ssl-mode to required or stronger"
	case 1044, 1142, 1143, 1227, 1370:
		return fault.GrantMissing, "grant the account that privilege: the source needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT; " +
			"the target SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX and REFERENCES, also on the state database"
	case 1053, 1152, 1158, 1159, 1160, 1161, 1184, 1317, 1927, 3032, 3169, 4031:
		return fault.ConnectionFailed, retrying + "read the server's error log"
	case 1021, 1037, 1040, 1041, 1114, 1129, 1135, 1180, 1203, ErrLockWaitTimeout, 1206, ErrDeadlock, 1226, 1637, 1684, 3058:
		return fault.ServerBusy, retrying + "look for long transactions, and at the server's connections and disk"
	case 3, 1004, 1026, 1030, 1598, 1878, 3675: // a full disk shows as any of these
		return fault.ServerBusy, retrying + "look at the server's disks and its error log"
	case 1197:
		return fault.ServerLimit, "raise max_binlog_cache_size on the target"
	case ErrReadOnly, 1792, 1836:
		return fault.ServerBusy, retrying + "point the target at a server that is not read-only"
	case 1153, 1301:
		return fault.RowTooLarge, "raise max_allowed_packet on that server"
	}
	return fault.ServerError, "correct what the server names; its error log may say more"
}

func tlsFailure(err error) bool {
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	// crypto/tls and go-mysql give their other failures no type.
	return certificate || errors.Is(err, mysql.ErrNoTLS) || strings.Contains(err.Error(), "tls: ") || lacksTLS(err)
}

func lacksTLS(err error) bool {
	return err != nil && strings.Contains(err.Error(), "does not support TLS")
}

func connectionFailure(err error) bool {
	for _, known := range []error{
		mysql.ErrInvalidConn, driver.ErrBadConn, sql.ErrConnDone, gomysql.ErrBadConn,
		mysql.ErrBusyBuffer, // the server's farewell came along with an answer
		io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded,
	} {
		if errors.Is(err, known) {
			return true
		}
	}
	_, ok := errors.AsType[net.Error](err)
	return ok || strings.Contains(err.Error(), "invalid sequence") // go-mysql's word for such a farewell
}

// Contended reports whether a statement failed only because of another session's locks.
func Contended(err error) bool {
	return Number(err) == ErrLockWaitTimeout || Number(err) == ErrDeadlock
}
