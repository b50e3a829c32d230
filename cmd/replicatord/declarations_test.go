package main

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/replicatord/replicatord/"

// storedTypes names what the target holds as JSON, mostly by its column.
var storedTypes = map[string]string{
	"pkg/position.Position": "position", "pkg/schema.Table": "definition", "internal/fault.Error": "error",
	"internal/tablestate.StoredPlan": "plan", "internal/transform.ResolvedMapping": "viewpoint", "internal/target.Intent": "intent", "internal/target.Request": "request",
	"internal/target.Verification": "verification", "internal/target.Tally": "tally", "internal/target.Result": "results[]",
	"internal/filter.TableSettings": "conduct-digest", "internal/tablestate.Stored": "record",
}

// declarations adds what only the source shows.
func (s surface) declarations() {
	loaded, err := packages.Load(&packages.Config{Context: s.Context(), Dir: "../..", Mode: packages.LoadSyntax},
		"./pkg/...", "./examples/embed", "./cmd/replicatord", "./internal/fault", "./internal/target", "./internal/tablestate", "./internal/filter", "./internal/transform", "./internal/monitoring/metrics", "./internal/monitoring/web")
	if s.must(err); packages.PrintErrors(loaded) > 0 {
		s.FailNow()
	}
	s.exports(loaded)
	stored := maps.Clone(storedTypes)
	for _, p := range loaded {
		path, scope := strings.TrimPrefix(p.PkgPath, module), p.Types.Scope()
		for _, name := range scope.Names() {
			object := scope.Lookup(name)
			if column := stored[path+"."+name]; column != "" {
				s.fields("stored "+column, object.Type().Underlying(), storedTypes)
				delete(stored, path+"."+name)
			}
			if c, ok := object.(*types.Const); ok {
				s.constant(path, c)
			}
		}
		if path == "examples/embed" {
			continue
		}
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				s.mention(p, node)
			}
		}
	}
	for name := range stored {
		s.Errorf("there is no type %s; correct storedTypes", name)
	}
}

func (s surface) constant(path string, c *types.Const) {
	switch kind := strings.TrimPrefix(c.Type().String(), module); {
	case kind == "internal/fault.Code":
		s.add("error %s", constant.StringVal(c.Val()))
	case kind == "internal/tablestate.Phase":
		s.add("stored phase = %s", constant.StringVal(c.Val()))
	case kind == "internal/target.Kind":
		s.add("json verify .tables[].examples[].kind = %s", constant.StringVal(c.Val()))
	case path == "cmd/replicatord" && strings.HasPrefix(c.Name(), "exit"):
		s.add("exit %s %s", c.Val(), strings.ToLower(strings.TrimPrefix(c.Name(), "exit")))
	}
}

var (
	variableName = regexp.MustCompile(`^REPLICATORD_[A-Z_]+$`)
	metricName   = regexp.MustCompile(`^replicatord_\w+$`)
	routeName    = regexp.MustCompile(`^[A-Z]+ /`)
)

// mention adds what a piece of code prints, reads or serves.
func (s surface) mention(p *packages.Package, node ast.Node) {
	switch node := node.(type) {
	case *ast.CallExpr:
		if function, ok := node.Fun.(*ast.Ident); ok && p.Name == "main" && function.Name == "show" && len(node.Args) == 3 {
			verb := strings.TrimSuffix(filepath.Base(p.Fset.File(node.Pos()).Name()), ".go")
			s.fields("json "+verb+" ", p.TypesInfo.TypeOf(node.Args[1]), nil)
		}
	case *ast.BasicLit:
		switch text := strings.Trim(node.Value, `"`); {
		case p.Name == "main" && variableName.MatchString(text):
			s.add("variable %s", text)
		case p.Name == "web" && routeName.MatchString(text):
			s.add("route %s", text)
		case p.Name == "metrics" && metricName.MatchString(text):
			if !slices.ContainsFunc(slices.Collect(maps.Keys(s.lines)), func(line string) bool { return strings.HasPrefix(line, "metric "+text+" ") }) {
				s.Errorf("the meter in surface.metrics must show %s", text)
			}
		}
	}
}

// fields adds the JSON form of a type. It stops at those that have lines of their own.
func (s surface) fields(path string, t types.Type, own map[string]string) {
	typeName := strings.TrimPrefix(t.String(), module)
	if typeName == "internal/tablestate.Table" { // It is marshalled as its stored form.
		typeName = "internal/tablestate.Stored"
	}
	if name := own[typeName]; name != "" {
		s.add("%s %s", path, name)
		return
	}
	if marshals, _, _ := types.LookupFieldOrMethod(t, false, nil, "MarshalText"); marshals != nil {
		s.add("%s string", path)
		return
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		s.fields(path, t.Elem(), own)
	case *types.Slice:
		if t.Elem().String() == "byte" {
			s.add("%s base64", path)
		} else {
			s.fields(path+"[]", t.Elem(), own)
		}
	case *types.Map:
		s.fields(path+".*", t.Elem(), own)
	case *types.Struct:
		for i := range t.NumFields() {
			field := t.Field(i)
			switch name, options, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ","); {
			case name == "-" || !field.Exported():
			case name == "" && field.Embedded():
				s.fields(path, field.Type(), own)
			case name == "":
				s.Errorf("%s.%s has no JSON name of its own, so renaming the field would change it", path, field.Name())
			case options != "" && own == nil:
				s.fields(path+"."+name+"?", field.Type(), own)
			default:
				s.fields(path+"."+name, field.Type(), own)
			}
		}
	case *types.Basic:
		s.add("%s %s", path, cmp.Or(map[types.BasicInfo]string{types.IsBoolean: "boolean", types.IsString: "string", types.IsFloat: "number"}[t.Info()], "integer"))
	default:
		s.Errorf("%s is a %s, whose JSON form is open", path, t)
	}
}
