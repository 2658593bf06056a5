// Package browser drives a headless Chromium of its own, for the tests of "refit ui".
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// waitLimit ends a wait for something that should happen. It suits a loaded machine.
const waitLimit = 2 * time.Minute

// Page is the one tab of a browser.
type Page struct {
	ctx context.Context
	// Close ends the browser.
	Close func()

	mu     sync.Mutex
	faults []string
}

// Open starts a browser with an empty profile, and loads a page.
func Open(ctx context.Context, url string) (*Page, error) {
	path, err := find()
	if err != nil {
		return nil, err
	}
	ctx, release := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// It looks up no name, so it reaches only the address that it is given.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		// Chromium's sandbox does not start as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})...)
	ctx, cancel := chromedp.NewContext(ctx)
	p := &Page{ctx: ctx, Close: func() { cancel(); release() }}
	messages := chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// A test may stop the server, which the browser logs.
			if !strings.Contains(m.Text, "net::ERR_") {
				p.mu.Lock()
				p.faults = append(p.faults, m.String())
				p.mu.Unlock()
			}
		}
	}()
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url)); err != nil {
		p.Close()
		return nil, fmt.Errorf("cannot open %s in %s: %w", url, path, err)
	}
	return p, nil
}

func find() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("this needs chromium, chromium-browser or google-chrome on PATH")
}

// Faults returns all that has been written to the console, such as exceptions and violations of the page's policy.
func (p *Page) Faults() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.faults)
}

// Value evaluates JavaScript in the page.
func Value[T any](p *Page, script string) (T, error) {
	return chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Await waits until a JavaScript expression is true.
func (p *Page) Await(condition string) error {
	for end := time.Now().Add(waitLimit); ; time.Sleep(100 * time.Millisecond) {
		holds, err := Value[bool](p, "Boolean("+condition+")")
		if holds || err != nil {
			return err
		}
		if time.Now().After(end) {
			text, err := Value[string](p, `document.body.innerText.replace(/^.\n/gm, "").replace(/\n+/g, " | ").slice(0, 5000)`)
			return errors.Join(fmt.Errorf("gave up waiting for %s; the console has %q, and the page says:\n%s", condition, p.Faults(), text), err)
		}
	}
}

// AwaitText waits until the first element that a selector matches shows all of these texts at once.
func (p *Page) AwaitText(selector string, texts ...string) error {
	conditions := make([]string, len(texts))
	for i, text := range texts {
		conditions[i] = fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text)
	}
	return p.Await(strings.Join(conditions, " && "))
}

// Press presses keys, which are characters or those of chromedp's package kb.
func (p *Page) Press(keys ...string) error {
	return chromedp.Do(p.ctx, chromedp.KeyEvent(strings.Join(keys, "")))
}

// Click clicks on an element with the mouse.
func (p *Page) Click(selector string) error {
	ctx, cancel := context.WithTimeout(p.ctx, waitLimit)
	defer cancel()
	return chromedp.Do(ctx, chromedp.Click(chromedp.CSS(selector)))
}

// Look gives the window a width, and the colour scheme "light" or "dark".
func (p *Page) Look(width int64, scheme string) error {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	return errors.Join(err, chromedp.Do(p.ctx, chromedp.EmulateViewport(width, 800)))
}

// Screenshot returns the whole page as a PNG.
func (p *Page) Screenshot() ([]byte, error) { return chromedp.Run(p.ctx, chromedp.FullScreenshot(100)) }
