package schemachange

import (
	"context"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// systemZone is the time zone of a server's host.
const systemZone = "SYSTEM"

// chooseSettings gives a trial the settings that its statement ran under, or the obstacle that the target cannot have them.
func (in *Interpreter) chooseSettings(ctx context.Context, s DDLSession, t *trial, before *schema.Table) (err error) {
	d, logged := t.statement, t.statement.Logged.Session
	if t.zone, err = in.zone(ctx, s, d); err != nil || t.zone.Name == "" {
		t.obstacle = "the source no longer knows the time zone of the statement's session"
		return err
	}
	t.settings = translate.SessionSettings{Modes: d.Modes(), Zone: t.zone.Name}
	switch allowed, err := s.MaySetClock(ctx); {
	case err != nil:
		return err
	case allowed:
		t.settings.Time = d.Logged.Time
	}
	if logged.ConnectionCollation != 0 {
		c, err := in.Source.Collation(ctx, logged.ConnectionCollation)
		t.settings.Collation = in.Tables.Servers.TargetCollation(c.Name)
		if err != nil || t.settings.Collation == "" {
			t.obstacle = "the target lacks the character set of the statement's session"
			return err
		}
	}
	explicit := in.Defaults.ExplicitTimestamps
	if logged.HasExplicitDefaults {
		explicit = logged.ExplicitDefaults
	}
	// MySQL 5.7 wants SUPER for this one, so it is set only where it matters.
	now, err := s.ExplicitTimestampDefaults(ctx)
	if now != explicit && d.DependsOnTimestampDefaults(before) {
		t.settings.ExplicitDefaults = &explicit
	}
	return err
}

// zone returns the time zone under which the target runs a statement. It has no name if the source cannot tell its offsets.
func (in *Interpreter) zone(ctx context.Context, s DDLSession, d translate.DDL) (translate.Zone, error) {
	name := d.Logged.Session.TimeZone
	switch {
	case name == "" || name == systemZone && in.Defaults.UTC:
		return translate.Zone{Name: translate.UTC}, nil
	case name[0] == '+' || name[0] == '-':
		return translate.Zone{Name: name}, nil
	case in.Tables.OnRelayAlone():
		return translate.UnknownZone(), nil
	}
	moments := d.ZoneSamples()
	ours, err := in.Source.ZoneOffsets(ctx, name, moments)
	if ours == nil {
		return translate.Zone{}, err
	}
	theirs, err := s.ZoneOffsets(ctx, name, moments)
	return d.ChooseZone(ours, theirs), err
}

// collations finds out what the character sets and collations in a statement have meant to the source.
func (in *Interpreter) collations(ctx context.Context, d translate.DDL) (collations translate.Collations, err error) {
	collations = translate.Collations{}
	for _, e := range d.Encodings() {
		if e.Collation == "" {
			collations[e], err = in.charsetDefault(ctx, d, e.Charset)
		} else {
			collations[e], err = in.Source.Spelled(ctx, e.Charset, e.Collation)
		}
		if err != nil {
			return nil, err
		}
	}
	return collations, nil
}

// defaultCollation returns what a statement makes a database's default, or "" if it leaves that alone.
func (in *Interpreter) defaultCollation(ctx context.Context, d translate.DDL) (string, error) {
	charset, collation := d.DatabaseDefaults()
	switch {
	case collation != "" && collation != "default":
		return in.Source.Spelled(ctx, charset, collation)
	case charset != "" && charset != "default":
		return in.charsetDefault(ctx, d, charset)
	case charset == "" && collation == "" && d.Kind == ddl.AlterDatabase:
		return "", nil
	}
	c, err := in.Source.Collation(ctx, d.Logged.Session.ServerCollation)
	return c.Name, err
}

// charsetDefault returns the collation that a character set has stood for in a statement's session.
func (in *Interpreter) charsetDefault(ctx context.Context, d translate.DDL, charset string) (string, error) {
	charsetOf := func(collation string) string {
		name, _, _ := strings.Cut(server.Collation(collation), "_")
		return name
	}
	present, err := in.Source.Spelled(ctx, charset, "")
	if err != nil {
		return "", err
	}
	for _, id := range d.Logged.Session.DefaultCollations {
		if c, err := in.Source.Collation(ctx, id); err != nil || charsetOf(c.Name) == charsetOf(present) {
			return c.Name, err
		}
	}
	// Each server that has changed one of these defaults logs it. So this event is of an older server, or of a session that has undone the change.
	if slices.Contains([]string{"utf8mb3", "utf8mb4", "ucs2", "utf16", "utf32"}, charsetOf(present)) {
		name, _, _ := strings.Cut(present, "_")
		return name + "_general_ci", nil
	}
	return present, nil
}
