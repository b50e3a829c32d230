package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Caveats returns the advice about one source table. That leaves out its triggers if the pipeline keeps them ready.
func Caveats(ctx context.Context, source *server.Conn, tr translate.Translator, t *schema.Table, keepsTriggers bool) error {
	var advice []error
	note := func(code fault.Code, message, remedy string) {
		advice = append(advice, fault.New(code, t.Name.String()+" "+message, remedy))
	}
	switch {
	case !t.Keyed():
		note(fault.KeyMissing, "has no key, so its copy needs one read view, and each batch of changes may scan it", "give it a primary key, or a unique one on NOT NULL columns")
	case slices.ContainsFunc(t.Key.Parts, func(p schema.Part) bool { return p.Prefix > 0 }):
		note(fault.KeySlow, "has a column prefix in its key, so each chunk of its copy scans it", "if it is large, give it a key on whole columns")
	}
	if !tr.Rules.LogsCascades && slices.ContainsFunc(t.ForeignKeys, schema.ForeignKey.Cascades) {
		note(fault.Cascades, "follows a cascade that is not logged, so it may have to be copied and refreshed together with its parents", "nothing is needed: the cascade is repeated on the target")
	}
	if mappings := mappings(tr.Servers, t); len(mappings) > 0 {
		note(fault.TypeMapped, "is defined otherwise on the target: "+strings.Join(mappings, "; "), "no value changes; check that the target's readers do not rely on the difference")
	}
	if tr.Servers.MustEncrypt(t) && tr.Servers.Demands.Encryption == translate.MayEncrypt {
		note(fault.Unsupported, "is encrypted, and the target account cannot see whether the target has a keyring; without one, its copy will stop",
			"grant that account SELECT on performance_schema.keyring_component_status, and check again")
	}
	names, err := triggers(ctx, source, t.Name)
	if len(names) > 0 && !keepsTriggers {
		note(fault.SourceTriggers, "has triggers, which are not copied: "+strings.Join(names, ", "),
			"their effects arrive as rows; to move to the target, add triggers to objects, and a cutover will create them there")
	}
	return fault.About(t.Name, errors.Join(append(advice, fault.At("source", err))...))
}

func mappings(servers translate.Servers, t *schema.Table) (list []string) {
	if t.Engine != "InnoDB" {
		list = append(list, "InnoDB for "+t.Engine)
	}
	if t.Versioned {
		list = append(list, "without its history")
	}
	list = append(list, servers.Adaptations(t)...)
	for _, c := range t.Columns {
		switch mapped := servers.TargetColumn(c); {
		case mapped.Type != c.Type:
			list = append(list, fmt.Sprintf("column %s is %s for %s", c.Name, mapped.Type, c.Type))
		case mapped.Collation != "" && server.Collation(mapped.Collation) != server.Collation(c.Collation):
			list = append(list, fmt.Sprintf("column %s has %s for %s", c.Name, mapped.Collation, c.Collation))
		case mapped.Generation != c.Generation:
			list = append(list, fmt.Sprintf("column %s is not generated", c.Name))
		}
	}
	return list
}

// Filter has the source compile a projection's filter, and reads no row.
func Filter(ctx context.Context, source *server.Conn, p *transform.Projection) error {
	if p.Filter == nil {
		return nil
	}
	_, err := server.Records(ctx, source.Conn, "SELECT 1 FROM "+p.Source.Name.SQL()+" WHERE "+p.SourceCondition()+" LIMIT 0")
	return fault.At("source", p.ExplainFilter(err))
}
