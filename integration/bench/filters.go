package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/replicatord/replicatord/integration/servers"
)

// filters gives the uniform backlog to a plain mirror, and to pipelines that filter and mask it.
func (b *bench) filters(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	uniform := backlogs()[0]
	contenders := []*contender{b.replicatord("replicatord, a plain mirror", source, target)}
	for i, variant := range []struct{ name, where, more string }{
		{"a numeric filter that passes all rows, and one hashed column", "k >= 0", ", mask: {pad: hash}"},
		{"a filter on text", "c LIKE '%-%' AND pad <> 'none'", ""},
		{"a filter that passes 1 row in 100", "id % 100 = 0", ""},
	} {
		own, err := b.start(ctx, infile)
		if err != nil {
			return err
		}
		file := filepath.Join(b.scratch, fmt.Sprint("filter", i, ".yaml"))
		settings := fmt.Sprintf("mask_key: %s\ntables: [{from: '*', where: %q%s}]", rand.Text()+rand.Text(), variant.where, variant.more)
		if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
			return err
		}
		verify := b.verb(source, own.URL("apply", ""), nil, "verify", "--config", file)
		contenders = append(contenders, &contender{
			name: "with " + variant.name, target: own, run: b.verb(source, own.URL("apply", ""), nil, "run", "--until", "caught-up", "--config", file),
			check: func(ctx context.Context, source, target *servers.Server) error {
				_, err := verify(ctx)
				return cmp.Or(err, sameSums(ctx, source, target, "id, k, c", " WHERE "+variant.where, "")) // pad may have a mask
			},
		})
	}
	err = cmp.Or(uniform.prepare(ctx, source), prime(ctx, contenders...))
	for n := 0; n < b.rounds && err == nil; n++ {
		if err = cmp.Or(rotate(ctx, source), uniform.write(ctx, source, uniform.size)); err == nil {
			err = b.round(ctx, n, source, contenders...)
		}
	}
	if err != nil {
		return err
	}
	s := b.report.section("Filters and masks: "+uniform.title, contenders...)
	for i, goal := range []float64{0.85, 0.7, 1} {
		s.atLeast(contenders[i+1].speed(contenders[0]), goal, "times the plain mirror's speed, "+contenders[i+1].name)
	}
	s.fits(contenders...)
	return nil
}
