package simulator

import (
	"testing"
	"testing/synctest"

	"github.com/replicatord/replicatord/internal/simulator/contract"
)

func TestModelKeepsTheContract(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { contract.Run(t, NewModel()) })
}
