package main

import (
	"fmt"
	"html"
	"slices"
)

// chart draws the times of the sections that have a label, on one scale.
func (r *report) chart() []byte {
	const left, span, top, bar, group = 170, 500, 44, 15, 60
	series := []struct{ name, colour string }{{"durable native replica, or mydumper", "#8a94a0"}, {"replicatord", "#0a6cba"}, {"floor", "#a9cdea"}}
	sections := slices.DeleteFunc(slices.Clone(r.Sections), func(s *section) bool { return s.Chart == "" })
	longest := 0.0
	for _, s := range sections {
		for _, f := range s.Figures[:len(series)] {
			longest = max(longest, f.Median)
		}
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="%d" font-family="sans-serif" font-size="12" fill="#222">
<title>Seconds for each workload; shorter is better</title><rect width="100%%" height="100%%" fill="#fff"/>
`, top+group*len(sections))
	for i, x := range []int{left, left + 260, left + 370} {
		svg = fmt.Appendf(svg, `<rect x="%d" y="12" width="12" height="12" fill="%s"/><text x="%d" y="22">%s</text>`+"\n", x, series[i].colour, x+17, series[i].name)
	}
	for n, s := range sections {
		y := top + n*group
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+bar+11, html.EscapeString(s.Chart))
		for i, f := range s.Figures[:len(series)] {
			width, label := span*f.Median/longest, fmt.Sprintf("%.1f s", f.Median)
			if i == 1 {
				label += fmt.Sprintf(", %.1f times as fast", s.Figures[0].Median/f.Median)
			}
			svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
				left, y+i*bar, width, bar-2, series[i].colour, left+width+5, y+i*bar+11, label)
		}
	}
	return append(svg, "</svg>\n"...)
}
