package simulator

import (
	"context"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file refuses what no scenario needs: loads, histories, merged tables, counters, sequences,
// binlog filters, late XA commits, starts without a copy, verifications that a person asks for, and objects other than tables.

// Cutover finds no record. Package switchover has the model for cutovers.
func (*store) Cutover(context.Context) (cutoverstate.Record, error) {
	return cutoverstate.Record{}, nil
}

func (plainSource) Describe(context.Context, schema.Name, string) (*schema.Table, error) {
	return nil, notModelled("queries")
}

func (plainSource) Cursor(context.Context, *schema.Table, string, string) (*source.Cursor, error) {
	return nil, notModelled("loads")
}

func (plainSource) FindMissing(context.Context, checksum.Scanner, *checksum.Subset, func(string)) error {
	return notModelled("loads")
}

func (plainSource) Sequence(context.Context, schema.Name) (string, error) {
	return "", notModelled("sequences")
}

func (plainSource) SequenceStates(context.Context, []schema.Name) ([]source.SequenceState, error) {
	return nil, notModelled("sequences")
}

func (plainSource) Counter(context.Context, schema.Name) (uint64, error) {
	return 0, notModelled("counters")
}

func (plainSource) Collation(context.Context, uint16) (source.Collation, error) {
	return source.Collation{}, notModelled("collations")
}

func (plainSource) Spelled(context.Context, string, string) (string, error) {
	return "", notModelled("collations")
}

func (plainSource) Evaluate(context.Context, string, func(first, second []byte)) error {
	return notModelled("collations")
}

func (plainSource) Origin(context.Context) (string, error) { return "", notModelled("merged tables") }

func (plainSource) FileStart(context.Context, string) (position.Position, error) {
	return position.Position{}, notModelled("several binlog files")
}

func (plainSource) Holds(context.Context, position.Position) (bool, error) {
	return false, notModelled("a start or an end at a point")
}

func (plainSource) Freeze(context.Context, schema.Name, func() error) (position.Position, error) {
	return position.Position{}, notModelled("engines without read views")
}

func (plainSource) PreparedXA(context.Context) ([]string, bool, error) {
	return nil, false, notModelled("late XA commits")
}

func (plainSource) DDLCounters(context.Context) (string, error) {
	return "", notModelled("binlog filters")
}

func (plainSource) DDLStamps(context.Context, []schema.Name) (map[schema.Name]string, error) {
	return nil, notModelled("binlog filters")
}

func (plainSource) HasObject(context.Context, schema.Name) (bool, error) { return false, nil }

func (plainSource) OpenForObjects(context.Context) (objects.Conn, error) {
	return nil, notModelled("objects")
}

func (catalog) OpenForObjects(context.Context) (objects.Conn, error) {
	return nil, notModelled("objects")
}

func (catalog) Objects(context.Context) (*objectstate.Ledger, error) {
	return nil, notModelled("objects")
}

func (*writer) DefineObjects(context.Context, func(objects.Conn) error) error {
	return notModelled("objects")
}

func (catalog) Values(_ context.Context, query string) ([]string, error) {
	return nil, notModelled("the query " + query)
}

func (catalog) Records(_ context.Context, query string) ([]server.Record, error) {
	return nil, notModelled("the query " + query)
}

func (catalog) Namesakes(context.Context, schema.Name) ([]target.Namesake, error) {
	return nil, notModelled("merged tables")
}

func (*writer) Write(context.Context, ...transform.RowStatement) error {
	return notModelled("histories and merged tables")
}

func (*writer) Select(context.Context, string, int, func(change.Row)) error {
	return notModelled("explicit cascades")
}

func (*writer) Counter(context.Context, schema.Name) (uint64, error) {
	return 0, notModelled("counters")
}

func (*writer) SpendValue(context.Context, schema.Name, string, uint64) error {
	return notModelled("counters")
}

func (*writer) AdvanceSequence(context.Context, schema.Name, string, bool, string) error {
	return notModelled("sequences")
}

func (*writer) Sequences(context.Context) ([]*schema.Table, error) {
	return nil, notModelled("sequences")
}

func (*writer) RequestVerification(context.Context, *target.Verification) error {
	return notModelled("stored verifications")
}

func (*writer) StoreTally(context.Context, *target.Verification) error {
	return notModelled("stored verifications")
}

func (*writer) FinishVerification(context.Context, *target.Verification, []target.Result) error {
	return notModelled("stored verifications")
}
