package integration

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy forwards loopback connections to a server, and damages them on request.
type proxy struct {
	address string
	// cutAfter is how many more bytes the server may send before a connection is cut; 0 is no limit.
	cutAfter atomic.Int64
	cuts     atomic.Int64
	// garble is a text in which one bit is flipped on its way from the server.
	garble atomic.Pointer[string]
	// dropReplyTo is a text after which, once, the client's connection is cut before the answer.
	dropReplyTo atomic.Pointer[string]
}

func newProxy(t *testing.T, listen, server string) *proxy {
	t.Helper()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", listen)
	must(t, err)
	p := &proxy{address: listener.Addr().String()}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(t, client, server)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
	})
	return p
}

func (p *proxy) serve(t *testing.T, client net.Conn, address string) {
	defer client.Close()
	server, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var deaf atomic.Bool
	go func() {
		defer server.Close()
		forward(server, client, func(data []byte) ([]byte, bool) {
			if text := p.dropReplyTo.Load(); text != nil && bytes.Contains(data, []byte(*text)) && p.dropReplyTo.CompareAndSwap(text, nil) {
				deaf.Store(true)
			}
			return data, true
		})
	}()
	forward(client, server, func(data []byte) ([]byte, bool) {
		if deaf.Load() {
			p.cuts.Add(1)
			return nil, false
		}
		if text := p.garble.Load(); text != nil {
			if at := bytes.Index(data, []byte(*text)); at >= 0 {
				data[at] ^= 1
			}
		}
		left := p.cutAfter.Load()
		if left > int64(len(data)) {
			p.cutAfter.Add(-int64(len(data)))
		} else if left > 0 && p.cutAfter.CompareAndSwap(left, 0) {
			p.cuts.Add(1)
			return data[:left], false
		}
		return data, true
	})
}

func forward(to io.Writer, from io.Reader, filter func([]byte) (data []byte, more bool)) {
	buffer := make([]byte, 64<<10)
	for more := true; more; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		var data []byte
		data, more = filter(buffer[:n])
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}
