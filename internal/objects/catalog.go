package objects

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Catalog is what one server has in some of its databases.
type Catalog struct {
	*Server
	// databases are those that exist.
	databases []string
	tables    map[schema.Name]bool
	// names holds the key of each view and function, whether or not its kind was read. Procedures are among them too.
	names   map[objectstate.ID]bool
	objects map[objectstate.ID]*object
	// accounts is nil if they cannot be listed. They have their grants only if that kind was read.
	accounts map[objectstate.ID]*account
	// unseen holds, for each kind that was asked for and not read, the privileges that are needed to see it.
	unseen map[objectstate.Kind][]need
}

// key is the same for all IDs that name one object on this server.
func (s *Server) key(id objectstate.ID) objectstate.ID {
	if s.Info.FoldsNames {
		id.Database = strings.ToLower(id.Database)
	}
	if kind := id.Type.Kind(); kind == objectstate.Routines || kind == objectstate.Events || kind == objectstate.Views && s.Info.FoldsNames {
		id.Name = strings.ToLower(id.Name)
	}
	return id
}

// read asks a server for the objects of some kinds. Choose gets the databases that it has, and returns those that matter.
func read(ctx context.Context, opener Opener, side Side, kinds []objectstate.Kind, choose func(existing []string) []string) (*Catalog, error) {
	conn, err := opener.OpenForObjects(ctx)
	if err != nil {
		return nil, fault.At(string(side), err)
	}
	defer conn.Close()
	s, err := Describe(ctx, conn, side)
	if err != nil {
		return nil, err
	}
	r := reader{conn: conn, Catalog: &Catalog{
		Server: s, tables: map[schema.Name]bool{}, names: map[objectstate.ID]bool{}, objects: map[objectstate.ID]*object{}, unseen: map[objectstate.Kind][]need{},
	}}
	return r.Catalog, fault.At(string(side), r.readAll(ctx, kinds, choose))
}

// reader fills a Catalog.
type reader struct {
	*Catalog
	conn  Conn
	kinds []objectstate.Kind
}

func (r *reader) readAll(ctx context.Context, kinds []objectstate.Kind, choose func(existing []string) []string) error {
	existing, err := r.conn.Values(ctx, "SELECT schema_name FROM information_schema.schemata ORDER BY 1")
	if err != nil {
		return err
	}
	databases := choose(slices.Clone(existing))
	for _, kind := range kinds {
		if lacking := r.unmet(r.needsToSee(kind, databases)); len(lacking) > 0 {
			r.unseen[kind] = lacking
		} else {
			r.kinds = append(r.kinds, kind)
		}
	}
	for _, database := range databases {
		if !slices.Contains(existing, database) {
			continue
		}
		r.databases = append(r.databases, database)
		if err := r.readDatabase(ctx, database); err != nil {
			return err
		}
	}
	return r.readAccounts(ctx)
}

// lapsedEventSQL is true of an event that cannot be copied. A one-time event whose time has passed is dropped as it is created,
// unless it is to be preserved.
const lapsedEventSQL = "on_completion='NOT PRESERVE' AND COALESCE(execute_at, ends)<=CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', time_zone)"

func (r *reader) readDatabase(ctx context.Context, database string) error {
	// Some servers compare these names without regard to letter case.
	in := func(column string) string {
		return " WHERE " + column + "=" + server.String(database) + " AND HEX(" + column + ")=HEX(" + server.String(database) + ")"
	}
	tables, err := r.conn.Records(ctx, "SELECT table_name n, table_type type FROM information_schema.tables"+in("table_schema"))
	for _, t := range tables {
		switch name := t["n"]; t["type"] {
		case "VIEW":
			r.names[r.key(objectstate.ID{Type: objectstate.View, Database: database, Name: name})] = true
		case "BASE TABLE", "SYSTEM VERSIONED":
			r.tables[schema.Name{Database: database, Table: name}] = true
		}
	}
	queries := map[objectstate.Kind]string{
		objectstate.Views:    "SELECT 'view' type, table_name n, definer d FROM information_schema.views" + in("table_schema"),
		objectstate.Routines: "SELECT routine_type type, routine_name n, definer d, collation_name returned FROM information_schema.routines" + in("routine_schema"),
		objectstate.Triggers: "SELECT 'trigger' type, trigger_name n, definer d, event_object_table t, CONCAT(action_timing, ' ', event_manipulation) timing, action_order o " +
			"FROM information_schema.triggers" + in("event_object_schema"),
		objectstate.Events: "SELECT 'event' type, event_name n, definer d, " + lapsedEventSQL + " lapsed, CONVERT_TZ(execute_at, time_zone, '+00:00') due " +
			"FROM information_schema.events" + in("event_schema"),
	}
	for _, kind := range objectstate.Kinds() {
		wanted := slices.Contains(r.kinds, kind)
		if err != nil || queries[kind] == "" || !wanted && kind != objectstate.Routines {
			continue
		}
		var listed []server.Record
		listed, err = r.conn.Records(ctx, queries[kind])
		for _, row := range listed {
			id := objectstate.ID{Type: objectstate.Type(strings.ToLower(row["type"])), Database: database, Name: row["n"]}
			if kind == objectstate.Routines {
				r.names[r.key(id)] = true
			}
			if err == nil && wanted && (row["lapsed"] != "1" || r.Side == Target) {
				err = r.readObject(ctx, id, row)
			}
		}
	}
	return err
}

// vanished reports whether an error says that an object or an account was dropped after it was listed.
func vanished(err error) bool {
	const noGrant, noRoutine, notView, noTrigger, noEvent = 1141, 1305, 1347, 1360, 1539
	return server.Absent(err) || slices.Contains([]uint16{noGrant, noRoutine, notView, noTrigger, noEvent}, server.Number(err))
}

func (r *reader) readObject(ctx context.Context, id objectstate.ID, listed server.Record) error {
	o := &object{id: id, definer: accountNamed(listed["d"]), definerIsRole: r.Info.MariaDB && strings.HasSuffix(listed["d"], "@"), table: listed["t"], timing: listed["timing"]}
	o.order, _ = strconv.Atoi(listed["o"])
	o.due, _ = time.Parse(time.DateTime, listed["due"]) // Most have none.
	switch err := o.show(ctx, r.conn); {
	case vanished(err):
		return nil
	case fault.Is(err, fault.ServerError), fault.Is(err, fault.GrantMissing): // as for a view over tables that the account may not read
		o.unreadable = "the " + string(r.Side) + " does not show it: " + fault.From(err).Message
	case err != nil:
		return err
	}
	if id.Type == objectstate.Function {
		o.spellReturnedCollation(listed["returned"])
	}
	r.objects[r.key(id)] = o
	return nil
}

// show reads the definition in the bytes that its client sent, as only those keep a literal with an introducer intact.
func (o *object) show(ctx context.Context, conn Conn) (err error) {
	query := statement{setup: []string{"SET character_set_results=binary"}, sql: "SHOW CREATE " + o.keyword() + " " + sqlName(o.id)}
	if strings.HasPrefix(string(o.id.Type), "package") {
		query.setup = append(query.setup, "SET sql_mode='ORACLE'")
	}
	var rows []server.Record
	if err := query.send(ctx, conn, func(sql string) (err error) {
		rows, err = conn.Records(ctx, sql)
		return err
	}); err != nil {
		return err
	}
	shown := ""
	for _, row := range rows {
		o.charset, o.collation, o.mode, o.zone = row["character_set_client"], row["collation_connection"], row["sql_mode"], row["time_zone"]
		for column, value := range row {
			if strings.HasPrefix(column, "Create ") || column == "SQL Original Statement" {
				shown = value
			}
		}
	}
	if !o.parseShowCreate(shown) {
		o.unreadable = "its definition has a form that replicatord does not know"
	}
	if !needsConversion(o.body, o.charset) {
		return nil
	}
	sent := o.body
	if o.body, err = convert(ctx, conn, sent, o.charset, "utf8mb4"); err != nil {
		return err
	}
	back, err := convert(ctx, conn, o.body, "utf8mb4", o.charset)
	if back != sent {
		o.unreadable = cmp.Or(o.unreadable, "its definition holds bytes that are not text in its character set "+o.charset)
	}
	return err
}
