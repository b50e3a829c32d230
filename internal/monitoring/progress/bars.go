package progress

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

// Terminal keeps bars below the lines that are written to it.
type Terminal struct {
	mu    sync.Mutex
	out   io.Writer
	tasks tasks
	bars  [len(tasks{})]*bar
	// drawing is nil while there is no bar, so that lines and questions go straight out.
	drawing *mpb.Progress
}

type bar struct {
	*mpb.Bar
	caption atomic.Pointer[string]
}

// NewTerminal takes over a terminal.
func NewTerminal(out io.Writer) *Terminal { return &Terminal{out: out, tasks: newTasks()} }

func (t *Terminal) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.drawing != nil {
		return t.drawing.Write(line)
	}
	return t.out.Write(line)
}

// Show brings the bars up to a sample. An empty one removes them.
func (t *Terminal) Show(s report.Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tasks.update(time.Now(), s)
	for i, task := range t.tasks {
		switch b := t.bars[i]; {
		case task.active:
			t.draw(i, task)
		case b != nil:
			b.Abort(true)
			t.bars[i] = nil
		}
	}
	if t.drawing != nil && t.bars == [len(tasks{})]*bar{} {
		t.drawing.Wait()
		t.drawing = nil
	}
}

func (t *Terminal) draw(i int, task task) {
	if t.drawing == nil {
		t.drawing = mpb.New(mpb.WithOutput(t.out))
	}
	if t.bars[i] == nil {
		t.bars[i] = &bar{}
	}
	b := t.bars[i]
	if b.caption.Store(new(task.String())); b.Bar == nil {
		b.Bar = t.drawing.AddBar(0, mpb.BarWidth(24), mpb.PrependDecorators(decor.Name(task.name, decor.WC{W: 8, C: decor.DindentRight})),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *b.caption.Load() })))
	}
	b.SetTotal(task.total, false)
	b.SetCurrent(task.done)
}
