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
	SourceNeeded     Code = "source_needed"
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
	ReplicationLoop    Code = "replication_loop"
	TableClaimed       Code = "table_claimed"
	TargetNotEmpty     Code = "target_not_empty"
	TargetMismatch     Code = "target_mismatch"
	KeyCollision       Code = "key_collision"
	MappingRefused     Code = "mapping_refused"
	SchemaRefused      Code = "schema_change_refused"
	RefreshNeeded      Code = "refresh_needed"
	TableHeldBack      Code = "table_held_back"
	WithholdsLess      Code = "withholds_less"
	MaskKeyDiffers     Code = "mask_key_differs"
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
	CheckFailed        Code = "check_failed"
	NotCompared        Code = "not_compared"
	TablesDiffer       Code = "tables_differ"
	TableMissing       Code = "table_missing"
	ObjectRefused      Code = "object_refused"
	RelayDirectory     Code = "relay_directory"
	RelayFull          Code = "relay_full"
	BinlogEncrypted    Code = "binlog_encrypted"
	CutoverBlocked     Code = "cutover_blocked"
	CutoverUndone      Code = "cutover_undone"
	CutoverUnfinished  Code = "cutover_unfinished"
	CommandFailed      Code = "command_failed"
	FenceBreached      Code = "fence_breached"
	CutOver            Code = "cut_over"
	ListenFailed       Code = "listen_failed"
	Declined           Code = "declined"
	StateUnreadable    Code = "state_unreadable"
	NoState            Code = "no_state"
	Timeout            Code = "timeout"
	ServerError        Code = "server_error"
	Internal           Code = "internal"
)

// Advice: what `check` says that stops nothing.
const (
	RetentionShort Code = "retention_short"
	LocalInfileOff Code = "local_infile_off"
	PacketSmaller  Code = "packet_smaller"
	ManagedService Code = "managed_service"
	KeyMissing     Code = "key_missing"
	KeySlow        Code = "key_slow"
	Cascades       Code = "cascades"
	SourceTriggers Code = "source_triggers"
	TypeMapped     Code = "type_mapped"
	CutoverRisk    Code = "cutover_risk"
)

// Transient reports whether trying again, with nothing changed, can succeed.
func (c Code) Transient() bool {
	return c == ConnectionFailed || c == ServerBusy || c == LeaseLost || c == SourceNeeded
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
	Fix      *Fix   `json:"fix,omitempty"`
	// Cause lets callers match a server's error number. It is never printed,
	// because servers quote values in their messages.
	Cause error `json:"-"`
}

// Fix is what carries out a remedy: a statement for an administrator, or else a line of the server's configuration.
type Fix struct {
	// Server is source or target.
	Server  string `json:"server"`
	SQL     string `json:"sql,omitempty"`
	Setting string `json:"setting,omitempty"`
}

func (f *Fix) String() string {
	if f.SQL == "" {
		return fmt.Sprintf("in the %s's configuration: %s", f.Server, f.Setting)
	}
	return fmt.Sprintf("on the %s: %s;", f.Server, f.SQL)
}

// With gives a new fault its fix.
func (e *Error) With(fix Fix) *Error {
	e.Fix = &fix
	return e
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

// All returns each of the faults that errors.Join has put together.
func All(err error) (faults []*Error) {
	joined, ok := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !ok:
		return []*Error{From(err)}
	}
	for _, part := range joined.Unwrap() {
		faults = append(faults, All(part)...)
	}
	return faults
}

// Is reports whether err is a fault with this code.
func Is(err error, code Code) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Code == code
}

// At says where err happened: a table, a position or a setting.
func At(where string, err error) error {
	return each(err, func(f *Error) { f.Message = where + ": " + f.Message })
}

// each changes a copy of every fault in err.
func each(err error, change func(*Error)) error {
	var changed []error
	for _, original := range All(err) {
		f := *original
		change(&f)
		changed = append(changed, &f)
	}
	if len(changed) == 1 {
		return changed[0]
	}
	return errors.Join(changed...)
}

// About says which source table err concerns, unless that is known.
func About(table fmt.Stringer, err error) error {
	return each(err, func(f *Error) { f.Table = cmp.Or(f.Table, table.String()) })
}
