package monitoring

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/replicatord/replicatord/integration/harness"
)

// browser shows a page in Chromium.
type browser struct {
	*testing.T
	tab context.Context
}

func newBrowser(t *testing.T, url string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(harness.Debian(t, "chromium", "chromium")), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	harness.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 600), chromedp.Navigate(url)))
	return browser{t, ctx}
}

// sees waits until a JavaScript condition holds. It may use text(selector) and count(selector).
func (b browser) sees(condition string) {
	b.Helper()
	const helpers = "var text = (s) => document.querySelector(s)?.innerText ?? '', count = (s) => document.querySelectorAll(s).length;"
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(b.tab, chromedp.Evaluate[bool](helpers+condition))
		if harness.Must(b.T, err); holds {
			return
		}
		if time.Now().After(deadline) {
			page, _ := chromedp.Run(b.tab, chromedp.Evaluate[string]("document.body.innerText"))
			b.Fatalf("never happened: %s\n%.2000s", condition, page)
		}
	}
}

func TestStatusPage(t *testing.T) {
	t.Parallel()
	const tag = "<img src=x onerror=alert(1)>"
	f := harness.Usual(t)
	f.Configure("throttle: {rows_per_second: 200}\ntarget: {state_database: '{db}_state'}")
	f.Write(harness.TwoTables + "CREATE TABLE `" + tag + "` (id INT PRIMARY KEY)")
	s := f.Listen()
	f.Wait()
	f.Start()
	b := newBrowser(t, "http://"+s.Address)
	b.sees(`text('#state') == 'following' && text('#source').includes('MySQL 8.4') && count('#instances .leader') == 1 && count('#instances .standby') == 1`)
	b.sees(`text('#tables').includes('` + tag + `') && count('img') == 0 && document.querySelector('#lag-chart polyline').points.length > 1`)
	b.sees(`performance.getEntriesByType('resource').every((r) => r.name.startsWith(location.origin))`)

	f.Write("INSERT INTO b SELECT n+2, n FROM " + harness.Numbers(2000) + "; ANALYZE TABLE b")
	refresh := f.Launch(nil, "refresh", "b")
	b.sees(`document.querySelector('#tables tr:first-child progress')?.value > 0.1 && text('#rate') != '0'`)
	f.Exits(refresh, 0)

	f.Write("INSERT INTO `" + tag + "` VALUES (1)")
	f.Wait()
	f.Meddle("DELETE FROM `" + tag + "`")
	f.Write("DELETE FROM `" + tag + "`")
	b.sees(`text('#state') == 'blocked' && text('#errors').includes('` + tag + `') && text('#errors').includes('Remedy: ') && count('img') == 0`)

	// The page knows tables by their records alone, and these are quicker to make.
	f.Verb(0, "pause")
	f.Exec(f.Target, "INSERT INTO "+f.Database+"_state.replicatord_tables SELECT '"+f.Database+"', 'many', CONCAT('t', n), 'many', CONCAT('t', n), NULL, 'live', NULL, n, 1, '{}', NULL FROM "+harness.Numbers(5000))
	b.sees(`text('#counts').includes('5,003 live') && count('#tables tr') == 100`)
	harness.Must(t, chromedp.Do(b.tab, chromedp.Click(chromedp.CSS("#next"))))
	b.sees(`text('#range') == '101 to 200 of 5,003'`)
	harness.Must(t, chromedp.Do(b.tab, chromedp.SendKeys(chromedp.CSS("#filter"), "T4321")))
	b.sees(`count('#tables tr') == 1 && text('#tables').includes('4,321')`)

	s.Kill()
	b.sees(`!document.querySelector('#stale').hidden`)
}

func TestStatusPageShowsDoubtsRepairsAndHeldTables(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("start: latest\nthrottle: {rows_per_second: 500}\nexclude: [secret]")
	f.Write(harness.TwoTables + "CREATE TABLE secret (card TEXT); INSERT INTO b SELECT n+2, n FROM " + harness.Numbers(2000) + "; ANALYZE TABLE b")
	f.Meddle(harness.TwoTables + "INSERT INTO b SELECT n+2, IF(n=7, 0, n) FROM " + harness.Numbers(2000))
	b := newBrowser(t, "http://"+f.Listen().Address)
	b.sees(`text('#errors').includes('target_drift') && ['in_doubt', 'start_latest'].every((t) => text('#tables tr').includes(t))`)

	repair := f.Launch(nil, "refresh", "--in-place", "b")
	b.sees(`count('#tables tr:first-child .repairing') == 1 && document.querySelector('#tables progress')?.value > 0.1 && text('#tables').includes('% compared')`)
	f.Exits(repair, 0)
	b.sees(`text('#counts') == '2 live' && text('#tables').includes('repairs: 1 · rows repaired: 1')`)

	f.Write("CREATE TABLE backup (card TEXT)")
	b.sees(`['quarantined', 'table_held_back', 'disclose'].every((t) => text('#tables tr').includes(t))`)
}
