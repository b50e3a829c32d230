package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/fault"
)

// consent is for the verbs that give something up.
type consent struct {
	Yes bool `short:"y" help:"Do not ask."`
}

func (c consent) confirm(p *process) admin.Confirm {
	return func(loss string) error {
		if fmt.Fprintln(p.stdout, loss); c.Yes {
			return nil
		}
		fmt.Fprint(p.stderr, "Go on? [y/N] ")
		answers := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(p.stdin).ReadString('\n')
			answers <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-p.ctx.Done():
		case answer := <-answers:
			if answer == "y" || answer == "yes" {
				return nil
			}
		}
		return fault.New(fault.Declined, "nothing was changed", "answer yes, or pass --yes")
	}
}
