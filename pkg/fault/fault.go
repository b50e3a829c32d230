// Package fault exports the error type of the packages under pkg, so that errors.As can get an error's code.
//
// Its types are aliases of the daemon's own. So an embedder gets the same errors, with the same codes, that the
// daemon prints. docs/errors.md explains each code.
package fault

import "github.com/replicatord/replicatord/internal/fault"

// Error says what failed and what to do about it. Match it as a *Error. These are its main fields:
//
//	Code    Code    the kind of error
//	Message string  what failed, without any password or row content
//	Remedy  string  what to do about it, in the daemon's terms
//
// If a check has several findings, they are joined with errors.Join, and errors.As finds the first.
type Error = fault.Error

// Code names a kind of error, such as "source_changed". Its method Transient reports whether trying again, with
// nothing changed, can succeed.
type Code = fault.Code

// The transient errors that the packages under pkg return.
const (
	ConnectionFailed = fault.ConnectionFailed
	ServerBusy       = fault.ServerBusy
	// SourceNeeded means that the address is a relay, which answers only questions about its binlog.
	SourceNeeded = fault.SourceNeeded
)

// The errors that need a person. A later release may add codes.
const (
	ConfigInvalid      = fault.ConfigInvalid
	AccessDenied       = fault.AccessDenied
	TLSFailed          = fault.TLSFailed
	GrantMissing       = fault.GrantMissing
	BinlogDisabled     = fault.BinlogDisabled
	BinlogFormat       = fault.BinlogFormat
	BinlogRowImage     = fault.BinlogRowImage
	BinlogIncomplete   = fault.BinlogIncomplete
	BinlogUnavailable  = fault.BinlogUnavailable
	BinlogUnreadable   = fault.BinlogUnreadable
	SourceChanged      = fault.SourceChanged
	TargetMismatch     = fault.TargetMismatch
	KeyCollision       = fault.KeyCollision
	TargetDrift        = fault.TargetDrift
	DefinitionMismatch = fault.DefinitionMismatch
	Unsupported        = fault.Unsupported
	WriteRejected      = fault.WriteRejected
	RowTooLarge        = fault.RowTooLarge
	ServerLimit        = fault.ServerLimit
	TableMissing       = fault.TableMissing
	StateUnreadable    = fault.StateUnreadable
	UntilRefused       = fault.UntilRefused
	ServerError        = fault.ServerError
	Internal           = fault.Internal
)
