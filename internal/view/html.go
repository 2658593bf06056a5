package view

import (
	"bytes"
	"embed"
	"html/template"
)

//go:embed frame.html forecast.html report.html
var templates embed.FS

// piece is a stretch of a timeline, in percent of its width.
type piece struct {
	Class, Title string
	Left, Width  float64
}

// render fills in a page, which may use what frame.html defines.
func render[T any](name string, data T) ([]byte, error) {
	page, err := template.New(name).Funcs(template.FuncMap{"printable": printable}).ParseFS(templates, name, "frame.html")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, data)
	return out.Bytes(), err
}
