package web

import (
	"encoding/json"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

// Relay is what a listener asks of one, from any goroutine.
type Relay interface {
	// Ready gives a word for the cause if the relay has nothing to serve.
	Ready() (ready bool, why string)
	Sample() report.RelaySample
}

// ListenForRelay is Listen for a relay. The version is the binary's.
func ListenForRelay(address, file string, relay Relay, version string, log *zap.Logger) (*Listener, error) {
	return listen(address, file, content{
		page: "relay", process: "relay", metrics: prometheus.Gatherers{metrics.NewRelay(version, relay.Sample)}, ready: relay.Ready,
		status: func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(relay.Sample()) // fails only when the client has gone
		},
	}, log)
}
