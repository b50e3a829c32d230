package schemachange

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// trial is a statement as the target has interpreted it on an empty table.
type trial struct {
	settings translate.SessionSettings
	// after is the source's definition after the statement. It is nil if there is an obstacle, which says why the statement cannot be replayed.
	after    *schema.Table
	obstacle string
	// unchanged is set when the definition does not show whether the statement ran.
	unchanged bool
}

// try has the target interpret a statement on the scratch table. Before is nil for CREATE TABLE.
func (f *Follower) try(ctx context.Context, d translate.DDL, before *schema.Table, engine, collation string) (t trial, err error) {
	if t.obstacle = d.NotPortable(before, engine); t.obstacle != "" {
		return t, nil
	}
	rules, scratch, create := f.Tables.Rules, f.Tables.Names.Scratch(), ""
	if before != nil {
		shape, err := f.Tables.Translator().Translate(before)
		if err != nil {
			return trial{obstacle: fault.From(err).Message}, nil //nolint:nilerr // planning the copy reports it, if it still holds
		}
		shape.Repoint(rules.TargetName(before.Name), scratch)
		create = shape.SQL(scratch.SQL())
	}
	if err := f.Executor.Indexes.Wait(ctx); err != nil {
		return t, err
	}
	err = f.Executor.Target.Define(ctx, func(s DDLSession) error {
		if t.settings, t.obstacle, err = f.settings(ctx, s, d, before); t.obstacle != "" || err != nil {
			return err
		}
		old, next, err := s.Try(ctx, create, t.settings.SQL(), d.SQL(scratch, engine, collation))
		switch {
		case fault.Is(err, fault.ServerError) || fault.Is(err, fault.Unsupported):
			t.obstacle, err = fault.From(err).Message, nil
		case err == nil:
			t.after = d.FromScratch(next, before, engine)
			t.unchanged = old != nil && old.Create == next.Create
		}
		return err
	})
	return t, err
}

// settings returns those that a statement ran under, or why the target cannot have them.
func (f *Follower) settings(ctx context.Context, s DDLSession, d translate.DDL, before *schema.Table) (settings translate.SessionSettings, obstacle string, err error) {
	logged := d.Logged.Session
	settings = translate.SessionSettings{Modes: d.Modes(), Zone: logged.TimeZone, Time: d.Logged.Time}
	switch {
	case settings.Zone == "SYSTEM" && !f.Defaults.UTC:
		return settings, "the statement depends on the time zone of the source's host", nil
	case settings.Zone == "SYSTEM" || settings.Zone == "":
		settings.Zone = translate.UTC
	}
	if logged.ConnectionCollation != 0 {
		c, err := f.Source.Collation(ctx, logged.ConnectionCollation)
		settings.Collation = f.Tables.Servers.TargetCollation(c.Name)
		if err != nil || settings.Collation == "" {
			return settings, "the target lacks the character set of the statement's session", err
		}
	}
	explicit := f.Defaults.ExplicitTimestamps
	if logged.HasExplicitDefaults {
		explicit = logged.ExplicitDefaults
	}
	// MySQL 5.7 wants SUPER for this one, so it is set only where it matters.
	now, err := s.ExplicitTimestampDefaults(ctx)
	if now != explicit && d.InvolvesTimestamps(before) {
		settings.ExplicitDefaults = &explicit
	}
	return settings, "", err
}
