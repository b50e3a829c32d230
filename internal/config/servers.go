package config

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/throttle"
)

// endpoints returns an endpoint for each host of a server's URL, and always at least one.
func (s *settings) endpoints(side string, lease time.Duration) []server.Endpoint {
	url, ok := s.one(side + ".url")
	if !ok {
		s.fail(value{origin: "settings"}, fault.New(fault.ConfigInvalid, "no "+side+" is given",
			fmt.Sprintf("pass --%s mysql://user@host, set REPLICATORD_%s, or put %s.url in the --config file", side, strings.ToUpper(side), side)))
		return []server.Endpoint{{}}
	}
	hosts, err := server.ParseURLs(url.text)
	s.fail(url, err)
	if err != nil {
		return []server.Endpoint{{}}
	}
	for i := range hosts {
		e := &hosts[i]
		if e.Timeout == "" && lease < server.DefaultPatience {
			e.Timeout = lease.String()
		}
		s.password(side, url, e)
		s.fail(value{origin: side}, e.CheckFiles())
	}
	return hosts
}

// password sets the password from the URL, password or password_file, whichever has the highest rank.
func (s *settings) password(side string, url value, e *server.Endpoint) {
	best := value{origin: url.origin}
	if e.Password != "" || e.PasswordFile != "" {
		best = url
	}
	for _, key := range []string{"password", "password_file"} {
		v, ok := s.one(side + "." + key)
		switch {
		case !ok || v.rank < best.rank:
			continue
		case v.rank == best.rank:
			s.fail(v, fault.New(fault.ConfigInvalid, "the "+side+" has a password from "+best.origin+" too", "keep one of the two"))
		case key == "password":
			e.Password, e.PasswordFile = server.TrimPassword(v.text), ""
		default:
			e.Password, e.PasswordFile = "", strings.TrimSpace(v.text)
		}
		best = v
	}
}

// relayPatience is shorter than a server's, since a pipeline has other places to read from.
const relayPatience = 3 * time.Second

// pipelineRelays returns an endpoint for each host of the relay URL.
func (s *settings) pipelineRelays(source server.Endpoint, lease time.Duration) []server.Endpoint {
	url, ok := s.one("source.relay")
	if !ok {
		return nil
	}
	hosts, err := server.ParseURLs(url.text)
	s.fail(url, err)
	for i := range hosts {
		e := &hosts[i]
		e.Database = "" // The source URL alone chooses the tables.
		if e.Timeout == "" {
			e.Timeout = min(lease, relayPatience).String()
		}
		borrowPassword(e, source)
		s.fail(url, e.CheckFiles())
	}
	return hosts
}

// borrowPassword is for a replica or a relay, which has its source's accounts.
func borrowPassword(e *server.Endpoint, source server.Endpoint) {
	if e.User == source.User && e.Password == "" && e.PasswordFile == "" {
		e.Password, e.PasswordFile = source.Password, source.PasswordFile
	}
}

func (s *settings) limits(source server.Endpoint) throttle.Limits {
	l := throttle.Limits{
		RowsPerSecond: s.number("throttle.rows_per_second", 0, 1, math.MaxInt32), BytesPerSecond: s.size("throttle.bytes_per_second", 0, 1<<10, 1<<40),
		ThreadsRunning: s.number("throttle.threads_running", 0, 1, math.MaxInt32), ReplicaLag: s.duration("throttle.replica_lag", 10*time.Second, 0, year),
	}
	for _, v := range s.values["throttle.replicas"] {
		e, err := server.ParseURL(v.text)
		s.fail(v, err)
		borrowPassword(&e, source)
		s.fail(v, e.CheckFiles())
		l.Replicas = append(l.Replicas, e)
	}
	return l
}
