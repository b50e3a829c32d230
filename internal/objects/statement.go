package objects

import (
	"cmp"
	"context"
)

// statement is SQL in UTF-8, and the session that it needs.
type statement struct {
	setup []string
	sql   string
	// charset is the one that setup makes the client's, or "".
	charset string
	// secret is set if it holds the hash of a password.
	secret bool
}

// encoded returns the SQL in the character set that the setup gives the session.
func (s statement) encoded(ctx context.Context, conn Conn) (string, error) {
	if !needsConversion(s.sql, s.charset) {
		return s.sql, nil
	}
	return convert(ctx, conn, s.sql, "utf8mb4", s.charset)
}

// send gives the statement to Conn.Exec or Conn.Parse, and then puts the session's settings back.
func (s statement) send(ctx context.Context, conn Conn, to func(sql string) error) error {
	sql, err := s.encoded(ctx, conn)
	if err != nil {
		return err
	}
	if err = conn.Exec(ctx, s.setup...); err == nil {
		err = to(sql)
	}
	if s.secret {
		err = withoutServerText(err)
	}
	if len(s.setup) > 0 {
		err = cmp.Or(conn.Exec(ctx, conn.Info().SessionSQL()), err)
	}
	return err
}

func run(ctx context.Context, conn Conn, statements ...statement) error {
	for _, s := range statements {
		if err := s.send(ctx, conn, func(sql string) error { return conn.Exec(ctx, sql) }); err != nil {
			return err
		}
	}
	return nil
}
