package proxy

import (
	"bytes"
	"io"
	"net"
	"time"
)

// inFlight is how many reads of 64 KiB a long line holds.
const inFlight = 256

// lateConn delivers what it receives a fixed time later, at the same rate.
type lateConn struct {
	net.Conn
	arrived *io.PipeReader
}

func (c lateConn) Read(p []byte) (int, error) { return c.arrived.Read(p) }

func (c lateConn) Close() error {
	_ = c.arrived.Close()
	return c.Conn.Close()
}

func (p *Proxy) late(conn net.Conn) net.Conn {
	type parcel struct {
		data []byte
		due  time.Time
	}
	line, delay := make(chan parcel, inFlight), p.delay
	arrived, arrive := io.Pipe()
	p.running.Go(func() {
		defer close(line)
		for buffer := make([]byte, 64<<10); ; {
			n, err := conn.Read(buffer)
			if err != nil {
				return
			}
			line <- parcel{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	})
	p.running.Go(func() {
		defer arrive.Close()
		for next := range line {
			time.Sleep(time.Until(next.due))
			_, _ = arrive.Write(next.data) // after Close it only drains
		}
	})
	return lateConn{Conn: conn, arrived: arrived}
}
