package collation

import "bytes"

// printable holds each character that a collation Decides, in the case to which it folds.
var printable = []byte(" !\"#$%&'()*+,-./0123456789:;<=>?@[\\]^_`abcdefghijklmnopqrstuvwxyz{|}~")

// weighed starts a canonical form that consists of weights. No printable text starts with it.
const weighed = 0

// Canonical turns the texts of one collation into forms that are the same exactly if the collation holds the texts equal.
type Canonical struct {
	collation Collation
	// weights asks for a text's weight string, and space for that of one space.
	weights, space Question
}

// Canonical returns that of the collation.
func (c Collation) Canonical() Canonical {
	text := c.Convert(First)
	if c.Pads {
		text = "RTRIM(" + text + ")"
	}
	return Canonical{collation: c, weights: Question("WEIGHT_STRING(" + text + ")"), space: Question("WEIGHT_STRING(" + c.Convert("_utf8mb4 ' '") + ")")}
}

// AsksSource reports whether the form of some texts takes an answer.
func (c Canonical) AsksSource() bool { return c.collation.Kind != Bytewise }

// Append appends the form of a text. That means nothing unless the answers are Complete afterwards.
func (c Canonical) Append(dst, text []byte, answers *Answers) []byte {
	if c.collation.Kind == Bytewise || c.collation.Decides(text) {
		return c.collation.AppendFolded(dst, c.collation.Unpadded(text))
	}
	weights := answers.Lookup(c.weights, text)
	if c.collation.Pads { // Other characters may weigh as a space does, such as a no-break space.
		for space := answers.Lookup(c.space, []byte{}); len(space) > 0 && len(weights)%len(space) == 0 && bytes.HasSuffix(weights, space); {
			weights = weights[:len(weights)-len(space)]
		}
	}
	if c.collation.Kind == CaseBlind {
		return c.appendSpelled(dst, weights, answers.Lookup(c.weights, printable))
	}
	return append(append(dst, weighed), weights...)
}

// appendSpelled writes weights as the printable text that has them, if there is one. So é gets the form of e where the two are equal.
func (c Canonical) appendSpelled(dst, weights, ofPrintable []byte) []byte {
	width := len(ofPrintable) / len(printable)
	if width == 0 {
		return dst
	}
	spelled := dst
	for rest := weights; len(rest) > 0; rest = rest[width:] {
		at := 0
		for at < len(printable) && !bytes.HasPrefix(rest, ofPrintable[at*width:(at+1)*width]) {
			at++
		}
		if at == len(printable) {
			return append(append(dst, weighed), weights...)
		}
		spelled = append(spelled, printable[at])
	}
	return spelled
}
