// Package ui tests the page of "refit ui" in a browser, on a model fleet of 5,000 nodes.
package ui
