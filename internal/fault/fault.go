// Package fault holds the errors that users see: each has a stable code, a
// cause and a remedy.
//
// No text in a fault holds a password or row content.
package fault

import (
	"cmp"
	"errors"
	"fmt"
)

// Code names a kind of error. Codes are stable; docs/errors.md explains each.
type Code string

// Faults that pass by themselves.
const (
	ConnectionFailed Code = "connection_failed"
	ServerBusy       Code = "server_busy"
	LeaseLost        Code = "lease_lost"
)

// Faults that need a person.
const (
	ConfigInvalid      Code = "config_invalid"
	AccessDenied       Code = "access_denied"
	TLSFailed          Code = "tls_failed"
	GrantMissing       Code = "grant_missing"
	BinlogDisabled     Code = "binlog_disabled"
	BinlogFormat       Code = "binlog_format"
	BinlogRowImage     Code = "binlog_row_image"
	BinlogIncomplete   Code = "binlog_incomplete"
	BinlogUnavailable  Code = "binlog_unavailable"
	BinlogUnreadable   Code = "binlog_unreadable"
	SourceChanged      Code = "source_changed"
	TableNotFound      Code = "table_not_found"
	SameTables         Code = "same_tables"
	TableClaimed       Code = "table_claimed"
	TargetNotEmpty     Code = "target_not_empty"
	TargetMismatch     Code = "target_mismatch"
	KeyCollision       Code = "key_collision"
	SchemaRefused      Code = "schema_change_refused"
	RefreshNeeded      Code = "refresh_needed"
	ParentNotChosen    Code = "parent_not_chosen"
	TargetDrift        Code = "target_drift"
	DefinitionMismatch Code = "definition_mismatch"
	Unsupported        Code = "unsupported"
	WriteRejected      Code = "write_rejected"
	RowTooLarge        Code = "row_too_large"
	ServerLimit        Code = "server_limit"
	StartRefused       Code = "start_refused"
	UntilRefused       Code = "until_refused"
	Paused             Code = "paused"
	NotBlocked         Code = "not_blocked"
	Declined           Code = "declined"
	StateUnreadable    Code = "state_unreadable"
	NoState            Code = "no_state"
	Timeout            Code = "timeout"
	ServerError        Code = "server_error"
	Internal           Code = "internal"
)

// Transient reports whether trying again, with nothing changed, can succeed.
func (c Code) Transient() bool {
	return c == ConnectionFailed || c == ServerBusy || c == LeaseLost
}

// Error says what failed and what to do about it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Table is the source table that it concerns, if it concerns only one.
	Table string `json:"table,omitempty"`
	// Position lies just before the source transaction at fault, if one is.
	Position string `json:"position,omitempty"`
	// Cause lets callers match a server's error number. It is never printed,
	// because servers quote values in their messages.
	Cause error `json:"-"`
}

// New returns a fault.
func New(code Code, message, remedy string) *Error {
	return &Error{Code: code, Message: message, Remedy: remedy}
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s; %s", e.Code, e.Message, e.Remedy)
}

func (e *Error) Unwrap() error { return e.Cause }

// From returns the fault in err. An error without one is a bug of ours.
func From(err error) *Error {
	if f, ok := errors.AsType[*Error](err); ok {
		return f
	}
	return &Error{Code: Internal, Message: err.Error(), Remedy: "report this as a bug", Cause: err}
}

// Is reports whether err is a fault with this code.
func Is(err error, code Code) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Code == code
}

// At says where err happened: a table, a position or a setting.
func At(where string, err error) error {
	if err == nil {
		return nil
	}
	f := *From(err)
	f.Message = where + ": " + f.Message
	return &f
}

// About says which source table err concerns, unless that is known.
func About(table fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}
	f := *From(err)
	f.Table = cmp.Or(f.Table, table.String())
	return &f
}
