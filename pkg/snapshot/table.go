package snapshot

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A chunk of Read ends at whichever of these limits it reaches first.
const chunkRows, chunkBytes = 4096, 16 << 20

// Definition reads a table's present definition from the source at a URL.
func Definition(ctx context.Context, url string, name schema.Name) (*schema.Table, error) {
	src, err := source.ConnectURL(ctx, url)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	return src.Definition(ctx, name)
}

// Read reads a table with a Reader, calls use for each chunk, and stops at the first error. A chunk is valid only
// during that call. After is the End of an earlier chunk to continue from, or nil to start at the first row.
func Read(ctx context.Context, url string, table *schema.Table, after change.Row, use func(*change.Chunk) error) error {
	if !Pageable(table) {
		return fault.New(fault.Unsupported, fmt.Sprintf("%s has no key by which it can be read in ranges", table.Name), "give it one, or copy it with the daemon")
	}
	src, err := source.ConnectURL(ctx, url)
	if err != nil {
		return err
	}
	src.Close()
	reader := NewReader(ctx, src.Endpoint, src.Info.Identity)
	defer reader.Close()
	for chunk := (&change.Chunk{}); !chunk.Final; after = chunk.End {
		if err := reader.Read(Range{Table: table, After: after, Rows: chunkRows, Bytes: chunkBytes}, chunk); err != nil {
			return err
		}
		if err := use(chunk); err != nil {
			return err
		}
	}
	return nil
}
