// Package docs reads the project's Markdown files, for the tests that keep them true.
package docs

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is what the tests need of one file.
type Page struct {
	Path     string
	Headings []string
	// Links holds the destinations of links and images.
	Links  []string
	Blocks []Block
}

// Block is a fenced block of code.
type Block struct {
	// Place is its file and line, and Heading the last one before it.
	Place, Heading string
	Language, Text string
}

// ReadAll reads the Markdown files under a folder, but for hidden ones, test data and what is built.
func ReadAll(root string) ([]Page, error) {
	var pages []Page
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"testdata", "bin", "dist"}, entry.Name())):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}
		page, err := Read(path)
		pages = append(pages, page)
		return err
	})
	return pages, err
}

// Read reads one file as GitHub's Markdown.
func Read(path string) (Page, error) {
	page, heading := Page{Path: path}, ""
	source, err := os.ReadFile(path)
	if err != nil {
		return page, err
	}
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			heading = words(n, source)
			page.Headings = append(page.Headings, heading)
		case *ast.Link:
			page.Links = append(page.Links, string(n.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(n.Destination))
		case *ast.FencedCodeBlock:
			if n.Lines().Len() > 0 {
				place := fmt.Sprintf("%s:%d", path, bytes.Count(source[:n.Lines().At(0).Start], []byte("\n")))
				page.Blocks = append(page.Blocks, Block{Place: place, Heading: heading, Language: string(n.Language(source)), Text: string(n.Lines().Value(source))})
			}
		}
		return ast.WalkContinue, nil
	})
	return page, err
}

// words is a node's text without its markup.
func words(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += words(child, source)
	}
	return all
}
