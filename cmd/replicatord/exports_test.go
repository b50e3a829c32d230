package main

import (
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const embeddingDoc = "../../docs/embedding.md"

// documentedName matches a name such as binlog.Open or binlog.Reader.Next.
var documentedName = regexp.MustCompile(`\b([a-z]+)\.([A-Z]\w*)(?:\.([A-Z]\w*))?`)

// comparableTypes are those that programs compare with ==.
var comparableTypes = []string{"position.Position", "schema.Name"}

// exports adds the names under pkg that the page on embedding shows, and the error codes. The example may use no others.
func (s surface) exports(loaded []*packages.Package) {
	public := map[string]*types.Scope{}
	var example *packages.Package
	for _, p := range loaded {
		if strings.HasPrefix(p.PkgPath, module+"pkg/") {
			public[p.Name] = p.Types.Scope()
		} else if p.PkgPath == module+"examples/embed" {
			example = p
		}
	}
	text, err := os.ReadFile(embeddingDoc)
	s.must(err)
	names := documentedName.FindAllStringSubmatch(string(text), -1)
	for _, name := range public["fault"].Names() {
		names = append(names, []string{"fault." + name, "fault", name, ""})
	}
	promised := map[types.Object]bool{}
	for _, name := range names {
		whole, pkg, top, member := name[0], name[1], name[2], name[3]
		if public[pkg] == nil {
			continue
		}
		object := public[pkg].Lookup(top)
		if object != nil {
			promised[object] = true
			s.export(pkg, object)
		}
		if object != nil && member != "" {
			object = s.exportMember(pkg, object, member)
			promised[object] = true
		}
		if object == nil {
			s.Errorf("%s shows %s, which does not exist", embeddingDoc, whole)
		}
	}
	for name, object := range example.TypesInfo.Uses {
		if object.Pkg() != nil && strings.HasPrefix(object.Pkg().Path(), module+"pkg/") && !promised[object] {
			s.Errorf("%s: the example uses %s, which %s does not promise", example.Fset.Position(name.Pos()), name, embeddingDoc)
		}
	}
}

// export adds a name that a package declares, without its fields and methods.
func (s surface) export(pkg string, object types.Object) {
	prefix := "go pkg/" + pkg + " " + object.Name()
	switch object := object.(type) {
	case *types.Const:
		s.add("%s const %s = %s", prefix, s.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		s.add("%s var %s", prefix, s.spell(object.Type()))
	case *types.Func:
		s.add("%s %s", prefix, s.spell(object.Type()))
	case *types.TypeName:
		if _, ok := object.Type().Underlying().(*types.Struct); ok {
			s.add("%s type struct", prefix)
		} else {
			s.add("%s type %s", prefix, s.spell(object.Type().Underlying()))
		}
		if slices.Contains(comparableTypes, pkg+"."+object.Name()) && types.Comparable(object.Type()) {
			s.add("%s is comparable", prefix)
		}
	}
}

// exportMember adds a field or method of a type, and returns it. It returns nil if there is none.
func (s surface) exportMember(pkg string, owner types.Object, name string) types.Object {
	prefix := "go pkg/" + pkg + " " + owner.Name() + "." + name
	member, _, _ := types.LookupFieldOrMethod(owner.Type(), true, nil, name)
	switch member.(type) {
	case *types.Var:
		s.add("%s field %s", prefix, s.spell(member.Type()))
	case *types.Func:
		receiver := "value"
		if types.NewMethodSet(owner.Type()).Lookup(nil, name) == nil {
			receiver = "pointer"
		}
		s.add("%s %s %s", prefix, receiver, s.spell(member.Type()))
	}
	return member
}

var parameterName = regexp.MustCompile(`(\(|, )\w+ `)

// spell writes a type without the names of parameters. It fails if the type draws on more than pkg, the standard
// library and the error types that pkg/fault has aliases for.
func (s surface) spell(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, func(p *types.Package) string {
		host, _, _ := strings.Cut(p.Path(), "/")
		if strings.Contains(host, ".") && !strings.HasPrefix(p.Path(), module+"pkg/") && p.Path() != module+"internal/fault" {
			s.Errorf("a promised name uses %s, which would make %s a part of the promise", t, p.Path())
		}
		return p.Name()
	}), "$1")
}
