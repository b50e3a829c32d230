package servers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// These ports lie below those that the kernel gives to clients and to listeners on port 0.
const firstPort, portCount = 20000, 12000

// reservations keeps the sockets that reserve this process's ports from being collected.
var reservations sync.Map

// FreePort returns a TCP port of the loopback that nothing listens on.
//
// The port is free until its server has started, and again while that server is down. So that no other
// caller gets it meanwhile, in this process or another, the UDP port of that number stays bound until exit.
func FreePort(ctx context.Context) (port int, err error) {
	for range 1000 {
		port = firstPort + rand.IntN(portCount)
		if err = reserve(ctx, port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("found no free port: %w", err)
}

func reserve(ctx context.Context, port int) error {
	var config net.ListenConfig
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	reservation, err := config.ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	reservations.Store(port, reservation)
	listener, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
