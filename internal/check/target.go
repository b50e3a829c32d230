package check

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Writable fails for a target that is read-only to the account. The table need not exist.
// If the configuration expects a cutover, the fix is the grant, since read_only is then what keeps the application out.
func Writable(ctx context.Context, target *server.Conn, table schema.Name, expectsCutover bool) error {
	if !server.ReadOnly(target.Exec(ctx, probe(Insert, table))) {
		return nil
	}
	f := target.Info.Service.Wanting(fault.ServerBusy, "the target is read-only", server.Setting{Server: "target", Variable: "read_only", Value: "OFF"})
	f.Remedy = "point the target at the writable server; or, to keep it read-only until a cutover, grant the account " + writesThrough(target.Info) + "; or " + f.Remedy
	if expectsCutover {
		f.Fix = fault.From(server.GrantMissing(ctx, target, "target", "", writesThrough(target.Info), "")).Fix
	}
	return f
}

// Transport advises the target settings that let rows be written fast, and at any size that the source accepts.
func Transport(ctx context.Context, source, target *server.Conn) error {
	theirs, err := server.Variables(ctx, target.Conn, "local_infile", "max_allowed_packet")
	if err != nil {
		return fault.At("target", err)
	}
	var advice []error
	if theirs["local_infile"] == "OFF" {
		advice = append(advice, target.Info.Service.Wanting(fault.LocalInfileOff, "the target has local_infile off, which makes copies and catching up slower",
			server.Setting{Server: "target", Variable: "local_infile", Value: "ON"}))
	}
	largest, err := server.Value[int64](ctx, source.Conn, "SELECT @@global.max_allowed_packet")
	if limit, _ := strconv.ParseInt(theirs["max_allowed_packet"], 10, 64); limit < largest {
		advice = append(advice, target.Info.Service.Wanting(fault.PacketSmaller,
			fmt.Sprintf("the target's max_allowed_packet is %d and the source's %d, so a large value may block the pipeline", limit, largest),
			server.Setting{Server: "target", Variable: "max_allowed_packet", Value: strconv.FormatInt(largest, 10)}))
	}
	return errors.Join(append(advice, fault.At("source", err))...)
}

// Unused fails if a target table that the pipeline did not create has rows that meet a condition.
func Unused(ctx context.Context, target *server.Conn, table schema.Name, where string) error {
	used, err := server.Value[bool](ctx, target.Conn, "SELECT 1 FROM "+table.SQL()+" WHERE "+where+" LIMIT 1")
	if used {
		return fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows that this pipeline did not write", table),
			"empty, drop or exclude that table, name another database in the target URL, or set on_existing to sync, replace or upsert")
	}
	return fault.At("target", err)
}

// NoTriggers fails if a target table has triggers. The source's triggers have already fired, and the target's would see
// collapsed changes. Without the TRIGGER privilege the account sees no triggers; then package target notices the first one that
// fires.
func NoTriggers(ctx context.Context, target *server.Conn, table schema.Name) error {
	names, err := triggers(ctx, target, table)
	errs := []error{fault.At("target", err)}
	for _, name := range names {
		errs = append(errs, fault.New(fault.TargetMismatch, fmt.Sprintf("%s on the target has the trigger %s", table, name), "drop the trigger, or set target_triggers: allow").
			With(fault.Fix{Server: "target", SQL: "DROP TRIGGER " + schema.Name{Database: table.Database, Table: name}.SQL()}))
	}
	return errors.Join(errs...)
}

func triggers(ctx context.Context, conn *server.Conn, table schema.Name) (names []string, err error) {
	records, err := server.Records(ctx, conn.Conn, "SELECT trigger_name n FROM information_schema.triggers WHERE event_object_schema="+
		server.String(table.Database)+" AND event_object_table="+server.String(table.Table)+" ORDER BY 1")
	for _, r := range records {
		names = append(names, r["n"])
	}
	return names, err
}

// Syntax fails if the target cannot read a CREATE TABLE statement, which it prepares and does not run.
func Syntax(ctx context.Context, target *server.Conn, statement string) error {
	const errSyntax = 1064
	prepared, err := target.PrepareContext(ctx, statement)
	if err == nil {
		err = prepared.Close() //nolint:sqlclosecheck // it is not used
	}
	if err = server.Explain(err); server.Number(err) == errSyntax {
		return fault.New(fault.Unsupported, fmt.Sprintf("%s does not know a part of the table's definition: %s", target.Info, fault.From(err).Message),
			"create the table on the target yourself, empty and without that part; or exclude it")
	}
	return fault.At("target", fault.OnlyTransient(err))
}

// Creatable fails if another table of the target has the name of one of a new table's foreign keys.
func Creatable(ctx context.Context, target *server.Conn, t *schema.Table, name schema.Name) error {
	if target.Info.KeyNamesPerTable() {
		return nil
	}
	var errs []error
	for _, k := range t.ForeignKeys {
		other, err := server.Value[string](ctx, target.Conn, "SELECT table_name FROM information_schema.referential_constraints WHERE constraint_schema="+
			server.String(name.Database)+" AND constraint_name="+server.String(k.Name))
		if err != nil {
			return fault.At("target", err)
		}
		if other != "" {
			errs = append(errs, fault.New(fault.TableClaimed, fmt.Sprintf("%s has the foreign key %s, and so has %s.%s on the target", t.Name, k.Name, name.Database, other),
				"rename one of the two keys, or name another database in the target URL"))
		}
	}
	return errors.Join(errs...)
}
