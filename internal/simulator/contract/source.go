package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

func (c *check) definitions() {
	_, err := c.source.Definition(c.Context(), c.name("parents"))
	equal(c, "a table that does not exist is absent", server.Absent(err), "true")
	c.ok(c.world.DDL(fmt.Sprintf(createParents, "parents")))
	c.ok(c.world.DDL(fmt.Sprintf(createChildren, "children")))
	c.parents = must(c.source.Definition(c.Context(), c.name("parents")))(c)
	c.children = must(c.source.Definition(c.Context(), c.name("children")))(c)
	equal(c, "a definition", outline(c.children),
		"InnoDB keyed by PRIMARY: id int false; parent int true; PRIMARY true BTREE 0; by_parent false BTREE 1; child_of [parent] to parents CASCADE")
}

func (c *check) binlog() {
	from := must(c.source.Head(c.Context()))(c)
	c.ok(c.world.Insert("parents", []int{1, 10}, []int{2, 20}, []int{3, 30}))
	c.ok(c.world.Insert("children", []int{7, 1}, []int{8, 2}))
	c.ok(c.world.Delete("parents", 1))
	c.ok(c.world.PrepareXA("parents", []int{4, 40}))
	c.ok(c.world.CommitXA())
	c.ok(c.world.DDL(fmt.Sprintf(createParents, "others")))
	until := must(c.source.Head(c.Context()))(c)
	equal(c, "the end of the binlog moves on", until.Covers(from) && !from.Covers(until) && until.Passed(from), "true")
	c.ok(c.source.Continues(c.Context(), from))
	foreign := from
	foreign.GTIDs = "99999999-0000-0000-0000-000000000000:1-5"
	c.fails("another server's position", c.source.Continues(c.Context(), foreign), fault.SourceChanged)

	// The cascade to child 7 is not logged, and the XA transaction's rows come before its commit.
	equal(c, "the binlog", strings.Join(c.readBinlog(from, until), " | "),
		"parents ()>(1 10) parents ()>(2 20) parents ()>(3 30) | children ()>(7 1) children ()>(8 2) | parents (1 10)>() cascades | "+
			"parents ()>(4 40) prepared x01,x,1 | XA x01,x,1 | CREATE")
}

// readBinlog returns one text for each transaction on the world's database.
func (c *check) readBinlog(from, until position.Position) (transactions []string) {
	info := c.source.Profile().Info
	log := &stream.Binlog{Server: c.source, Rules: &filter.Rules{SourceFoldsNames: info.FoldsNames}, Servers: &translate.Servers{Source: info}, BatchBytes: 1 << 20}
	config := log.Range(from, until, log.Only([]*schema.Table{c.parents, c.children}))
	config.Limit, config.Details = stream.OneByOne, true
	var parts []string
	var end position.Position
	c.ok(log.Scan(c.Context(), config, func(b *change.Batch, d *translate.DDL) error {
		for _, row := range b.Changes {
			parts = append(parts, row.Table.Name.Table+" "+text(row.Before)+">"+text(row.After))
			if row.Cascades && row.Before != nil {
				parts = append(parts, "cascades")
			}
		}
		if b.Prepared {
			parts = append(parts, "prepared", b.XA)
		}
		if d != nil {
			parts = append(parts, strings.TrimSpace(d.Verb+" "+d.Name))
		}
		if end = b.End; !b.Open && len(parts) > 0 {
			transactions, parts = append(transactions, strings.Join(parts, " ")), nil
		}
		return nil
	}))
	equal(c, "the last batch ends at the end of the binlog", end.Passed(until) && until.Passed(end), "true")
	return transactions
}

// readAll calls a function until it has returned the last chunk.
func (c *check) readAll(read func(after change.Row, chunk *change.Chunk) error) (rows []string) {
	for chunk := (&change.Chunk{}); !chunk.Final; {
		c.ok(read(slices.Clone(chunk.End), chunk))
		for _, r := range chunk.Rows {
			rows = append(rows, text(r))
		}
	}
	return rows
}

func (c *check) snapshots() {
	head := must(c.source.Head(c.Context()))(c)
	equal(c, "an idle source shows all that it has logged", must(c.source.Visible(c.Context(), head))(c) == source.Visible, "true")
	view := must(c.source.OpenView(c.Context(), ""))(c)
	defer view.Close()
	marks := must(view.BeginBetweenMarks(false))(c)
	equal(c, "a view of an idle source is at the end of the binlog", marks.Exact() && marks.After.Passed(head) && head.Passed(marks.After), "true")

	c.ok(c.world.Insert("parents", []int{5, 50}))
	reader := c.source.ChunkReader(c.Context())
	defer reader.Close()
	equal(c, "chunks show the present", c.readAll(func(after change.Row, chunk *change.Chunk) error {
		return reader.Read(snapshot.Range{Table: c.parents, After: after, Rows: 2, Bytes: 1 << 20}, chunk)
	}), "[(2 20) (3 30) (4 40) (5 50)]")
	equal(c, "a view shows its moment", c.readAll(func(_ change.Row, chunk *change.Chunk) error { return view.Read(c.parents, 1<<20, chunk) }), "[(2 20) (3 30) (4 40)]")

	others := must(c.source.Definition(c.Context(), c.name("others")))(c)
	c.ok(c.world.DDL("TRUNCATE TABLE others"))
	equal(c, "a view cannot read a table that DDL has replaced", server.Number(view.Read(others, 1<<20, &change.Chunk{})) == server.ErrDefinitionChanged, "true")
}
