package integration

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser shows a page in Chromium.
type browser struct {
	*testing.T
	tab context.Context
}

func newBrowser(t *testing.T, url string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(debian(t, "chromium", "chromium")), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 600), chromedp.Navigate(url)))
	return browser{t, ctx}
}

// sees waits until a JavaScript condition holds. It may use text(selector) and count(selector).
func (b browser) sees(condition string) {
	b.Helper()
	const helpers = "var text = (s) => document.querySelector(s)?.innerText ?? '', count = (s) => document.querySelectorAll(s).length;"
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(b.tab, chromedp.Evaluate[bool](helpers+condition))
		if must(b.T, err); holds {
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
	f := usual(t)
	f.configure("throttle: {rows_per_second: 200}\ntarget: {state_database: '{db}_state'}")
	f.write(twoTables + "CREATE TABLE `" + tag + "` (id INT PRIMARY KEY)")
	s := f.listen()
	f.wait()
	f.start()
	b := newBrowser(t, "http://"+s.address)
	b.sees(`text('#state') == 'following' && text('#source').includes('MySQL 8.4') && count('#instances .leader') == 1 && count('#instances .standby') == 1`)
	b.sees(`text('#tables').includes('` + tag + `') && count('img') == 0 && document.querySelector('#lag-chart polyline').points.length > 1`)
	b.sees(`performance.getEntriesByType('resource').every((r) => r.name.startsWith(location.origin))`)

	f.write("INSERT INTO b SELECT n+2, n FROM " + numbers(2000) + "; ANALYZE TABLE b")
	refresh := f.launch(nil, "refresh", "b")
	b.sees(`document.querySelector('#tables tr:first-child progress')?.value > 0.1 && text('#rate') != '0'`)
	f.exits(refresh, 0)

	f.write("INSERT INTO `" + tag + "` VALUES (1)")
	f.wait()
	f.meddle("DELETE FROM `" + tag + "`")
	f.write("DELETE FROM `" + tag + "`")
	b.sees(`text('#state') == 'blocked' && text('#errors').includes('` + tag + `') && text('#errors').includes('Remedy: ') && count('img') == 0`)

	// The page knows tables by their records alone, and these are quicker to make.
	f.verb(0, "pause")
	f.exec(f.target, "INSERT INTO "+f.database+"_state.replicatord_tables SELECT '"+f.database+"', 'many', CONCAT('t', n), 'many', CONCAT('t', n), NULL, 'live', NULL, n, 1, '{}', NULL FROM "+numbers(5000))
	b.sees(`text('#counts').includes('5,003 live') && count('#tables tr') == 100`)
	must(t, chromedp.Do(b.tab, chromedp.Click(chromedp.CSS("#next"))))
	b.sees(`text('#range') == '101 to 200 of 5,003'`)
	must(t, chromedp.Do(b.tab, chromedp.SendKeys(chromedp.CSS("#filter"), "T4321")))
	b.sees(`count('#tables tr') == 1 && text('#tables').includes('4,321')`)

	s.Kill()
	b.sees(`!document.querySelector('#stale').hidden`)
}
