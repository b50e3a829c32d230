package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
)

// session is a connection that has logged in.
type session struct {
	server *Server
	wire   *wire
	log    *zap.Logger
	id     uint32
	user   string
	// pinned is the number of the one generation that the client has asked for, or 0.
	pinned int
	// variables holds the user variables, by which a replica says how it wants its stream.
	variables map[string]value
	// skipsMarked is MariaDB's skip_replication, by which a replica asks not to get the events that were written with it.
	skipsMarked bool
}

func newSession(s *Server, socket net.Conn, id uint32, user string) *session {
	return &session{server: s, wire: newWire(socket), log: s.Log, id: id, user: user, variables: map[string]value{}}
}

// use takes any database. Only one that names a generation has a meaning.
func (s *session) use(database string) error {
	text, named := strings.CutPrefix(database, server.GenerationPrefix)
	s.pinned = 0
	if !named {
		return nil
	}
	number, _ := strconv.Atoi(text)
	if s.server.Store.View().Generation(number) == nil {
		return errInterrupted("it has no such generation")
	}
	s.pinned = number
	return nil
}

// scope returns what the session may see now.
func (s *session) scope() (scope, error) {
	v := s.server.Store.View()
	if s.pinned == 0 {
		return scope{view: v, generations: v.Held()}, nil
	}
	g := v.Generation(s.pinned)
	if g == nil {
		return scope{}, errInterrupted("it has purged the generation")
	}
	return scope{view: v, generations: []*store.Generation{g}, pinned: true}, nil
}

// run returns when the session ends, which it also does after a stream.
func (s *session) run(ctx context.Context) error {
	for {
		command, err := s.wire.readCommand()
		if err != nil {
			return err
		}
		switch kind, arguments := command[0], command[1:]; kind {
		case gomysql.COM_QUIT:
			return nil
		case gomysql.COM_BINLOG_DUMP, gomysql.COM_BINLOG_DUMP_GTID:
			return s.answer(s.dump(ctx, kind, arguments))
		case gomysql.COM_QUERY:
			err = s.query(string(arguments))
		case gomysql.COM_INIT_DB:
			if err = s.use(string(arguments)); err == nil {
				s.wire.sendOK()
			}
		case gomysql.COM_PING, gomysql.COM_REGISTER_SLAVE:
			s.wire.sendOK()
		default:
			err = gomysql.NewDefaultError(gomysql.ER_UNKNOWN_COM_ERROR)
		}
		if err := s.answer(err); err != nil {
			return err
		}
	}
}

// answer sends what is waiting, and tells the client of an error. It fails if the session cannot go on.
func (s *session) answer(err error) error {
	if err == nil {
		return s.wire.flush()
	}
	told := forClient(err)
	if told == nil || s.wire.insidePayload() {
		return errors.Join(err, s.wire.flush())
	}
	s.wire.send(errorPayload(told))
	return s.wire.flush()
}

// forClient returns nil for an error of the connection itself.
func forClient(err error) *gomysql.MyError {
	if told, ok := errors.AsType[*gomysql.MyError](err); ok {
		return told
	}
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		if damage.Lost {
			return errCannotRead("%v, and no source that answers has it", damage)
		}
		return errInterrupted(fmt.Sprintf("%v, and is being fetched again", damage))
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return errInterrupted(f.Message)
	}
	switch {
	case errors.Is(err, store.ErrPurged):
		return errCannotRead("could not find next log; the relay has purged it")
	case errors.Is(err, store.ErrNoEvent):
		return errCannotRead("bogus data in log event; no event begins at that position")
	}
	return nil
}

// errCannotRead is a server's error 1236. Tools match its texts, so ours begin as the servers' do.
func errCannotRead(format string, arguments ...any) *gomysql.MyError {
	return gomysql.NewError(server.ErrBinlogRead, fmt.Sprintf(format, arguments...))
}
