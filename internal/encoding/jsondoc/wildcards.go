package jsondoc

// WildcardPaths together select each value of a document once: the root, the members of
// all objects, and the cells of all arrays. The server takes containers in the order in which they open.
var WildcardPaths = []string{"$", "$**.*", "$**[*]"}

// DoubtPlaces returns, for each value that Doubts names, its place among the
// values that WildcardPaths select, and how many those are in all.
func DoubtPlaces(printed []byte) (places []int, total int) {
	type container struct {
		// path indexes WildcardPaths, and first is the place of its first value.
		path, values, first int
	}
	type doubt struct {
		in    *container
		index int
	}
	all := []*container{{}} // the root's stands for the document
	open := []*container{all[0]}
	var doubts []doubt
	for len(printed) > 0 {
		t := printed[:token(printed)]
		printed = printed[len(t):]
		top := open[len(open)-1]
		switch {
		case t[0] == ',' || t[0] == ':' || t[0] == ' ' || isKey(t, printed):
			continue
		case t[0] == '}' || t[0] == ']':
			open = open[:max(len(open)-1, 1)]
			continue
		case t[0] == '{' || t[0] == '[':
			inner := &container{path: 1}
			if t[0] == '[' {
				inner.path = 2
			}
			all, open = append(all, inner), append(open, inner)
		case doubtful(t):
			doubts = append(doubts, doubt{top, top.values})
		}
		top.values++
	}
	for path := range WildcardPaths {
		for _, c := range all {
			if c.path == path {
				c.first, total = total, total+c.values
			}
		}
	}
	for _, d := range doubts {
		places = append(places, d.in.first+d.index)
	}
	return places, total
}
