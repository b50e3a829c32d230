package snapshot

import (
	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The documents of a table without a key may have too many paths to name them all in its one query. Then
// each row brings the type of every value in its document, as one letter, which JSON_TABLE can list.

// longListsSQL keeps the server from cutting such a list short.
const longListsSQL = "SET group_concat_max_len=4294967295"

// everyTypeSQL lists the types of the values that jsondoc.WildcardPaths select.
func everyTypeSQL(c schema.Column) string {
	letter := "CHAR(ASCII('a')+FIELD(JSON_TYPE(w.v)," + server.List(jsonTypes, server.String) + "))"
	return "CONCAT_WS(''," + server.List(jsondoc.WildcardPaths, func(path string) string {
		return "(SELECT GROUP_CONCAT(" + letter + " ORDER BY w.n SEPARATOR '') FROM JSON_TABLE(t." + server.Ident(c.Name) + "," +
			server.String(path) + " COLUMNS(n FOR ORDINALITY, v JSON PATH '$')) w)"
	}) + ")"
}

// retypeByList is retype for a row that came with the list of everyTypeSQL.
func (r *Reader) retypeByList(chunk *change.Chunk, row change.Row, column int, list []byte) change.Row {
	r.cells = row.Cells(r.cells)
	q := typeQuery{column: column, index: map[string]int{}}
	jsondoc.Doubts(r.cells[column], q.add)
	places, total := jsondoc.DoubtPlaces(r.cells[column])
	answer := make([]byte, len(places))
	for i, place := range places {
		if len(list) == total { // else the list exceeded max_allowed_packet, and the types are taken from the text alone
			answer[i] = list[place] - 'a'
		}
	}
	return r.retype(chunk, row, &q, answer)
}
