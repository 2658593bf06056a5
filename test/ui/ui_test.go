package ui

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/web"
	"refit.dev/refit/test/browser"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this folder")

// tab is a page whose methods fail the test on any error.
type tab struct {
	*browser.Page
	t *testing.T
}

func (p tab) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func value[T any](p tab, script string) T {
	p.t.Helper()
	v, err := browser.Value[T](p.Page, script)
	p.must(err)
	return v
}

const cursor = `document.getElementById(document.activeElement.getAttribute("aria-activedescendant"))`

// move presses keys on the map, and wants the cursor on a node, in sight.
func (p tab) move(node string, keys ...string) {
	p.t.Helper()
	p.must(p.Press(keys...))
	p.must(p.Await(fmt.Sprintf(`(cell => cell?.dataset.name == %q && (box => cell == document.elementFromPoint(box.x + 4, box.y + 4))(cell.getBoundingClientRect()))(%s)`, node, cursor)))
}

func (p tab) save(name string) {
	p.t.Helper()
	if *screenshots != "" {
		picture, err := p.Screenshot()
		p.must(err)
		p.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

func TestAFleetOf5000(t *testing.T) {
	m := newModel(t)
	server := httptest.NewServer(web.Handler(m))
	defer server.Close()
	page, err := browser.Open(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Close()
	p := tab{page, t}
	p.must(p.AwaitText(".answers", "Going on, 2 failed", "2,100 of 5,000", "50 min later than first forecast", "Readiness probe failed"))
	p.must(p.AwaitText(".time", "2,100 upgraded in this round; the first forecast had 2,"))
	for state, want := range map[api.NodeState]int{api.NodeCurrent: done, api.NodeUpgrading: underWay, api.NodeHeld: 7, api.NodeFailed: 2, api.NodeOutdated: size - done - underWay - 9} {
		if got := value[int](p, fmt.Sprintf(`document.querySelectorAll(".cell[data-state=%s][aria-label]").length`, state)); got != want {
			t.Errorf("%d nodes are %s on the map, want %d", got, state, want)
		}
	}
	if signs := value[int](p, `new Set([...document.querySelectorAll(".cell")].map(cell => cell.textContent)).size`); signs != 5 {
		t.Errorf("five states have %d signs", signs)
	}

	body, err := json.Marshal(m.Overview())
	p.must(err)
	elements, stops := value[int](p, `document.querySelectorAll("*").length`), value[int](p, `[...document.querySelectorAll("*")].filter(e => e.tabIndex >= 0).length`)
	redraw := value[float64](p, `Math.min(...[1, 2, 3, 4, 5].map(() => { const t = performance.now(); dispatchEvent(new Event("redraw")); document.body.offsetHeight; return performance.now() - t }))`)
	t.Logf("%d kB of data, %d elements, %d tab stops, %.0f ms to draw it again", len(body)/1000, elements, stops, redraw)
	if len(body) > 300_000 || elements > size+1000 || stops > 60 {
		t.Error("the page is too heavy")
	}

	backgrounds := map[string]bool{}
	for name, look := range map[string]struct {
		width  int64
		scheme string
	}{"light": {1280, "light"}, "dark": {1280, "dark"}, "narrow": {400, "light"}} {
		p.must(p.Look(look.width, look.scheme))
		backgrounds[value[string](p, `getComputedStyle(document.body).backgroundColor`)] = true
		if !value[bool](p, `document.documentElement.scrollWidth <= innerWidth`) {
			t.Errorf("at %d pixels the page scrolls sideways", look.width)
		}
		p.save("5000-" + name)
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark have the backgrounds %v", backgrounds)
	}
	p.must(p.Look(1280, "dark"))
	p.useTheKeyboard(m)
	m.addRollout("gpu")
	m.publish(t)
	p.must(p.AwaitText(".overview", "gpu", "Not started", "has not taken up this spec", "workers", "Going on, 2 failed"))
	p.must(p.Await(`document.title.startsWith("gpu: Not started")`))
	p.must(p.Press(kb.Escape))
	p.must(p.Click(".overview tr:last-child button"))
	p.must(p.Await(`document.activeElement.id == "pool:workers"`))
	p.must(p.Await(`(scrollTo(0, 0), true)`))
	p.save("5000-two")
	if faults := p.Faults(); len(faults) > 0 {
		t.Errorf("the console has %q", faults)
	}
	if !value[bool](p, `(() => { try { document.body.innerHTML = "<b>" } catch { return true } return false })()`) {
		t.Error("the browser would read a string as HTML")
	}
}

func (p tab) useTheKeyboard(m *model) {
	for presses := 0; !value[bool](p, `document.activeElement.matches(".map")`); presses++ {
		if p.must(p.Press(kb.Tab)); presses > 20 {
			p.t.Fatal("Tab does not reach the map")
		}
	}
	// The zones take turns, so a node's neighbour on the map is three further on.
	columns := value[int](p, `(cells => cells.filter(cell => cell.offsetTop == cells[0].offsetTop).length)([...document.querySelectorAll(".cell")])`)
	p.move(nodeName(3), kb.ArrowRight)
	p.move(nodeName(3+3*columns), kb.ArrowDown)
	p.move(nodeName(0), kb.ArrowUp, kb.ArrowLeft, kb.ArrowLeft)
	p.move(nodeName(1), kb.PageDown)
	p.must(p.Press("n"))
	p.must(p.Await(`["Upgrading", "Held", "Failed"].includes(` + cursor + `.dataset.state)`))
	p.move(nodeName(4997), kb.End)
	p.must(p.Press(kb.Enter))
	p.must(p.AwaitText("#node", nodeName(4997), "zone eu-west-1c"))
	p.must(p.Press(kb.Escape))
	p.move(nodeName(4994), kb.ArrowLeft)

	// An update leaves the focus, the scrolling, an opened finding and selected text as they are.
	p.must(p.Await(`(document.querySelector(".kind").open = true, getSelection().selectAllChildren(document.querySelector(".aim")), scrollY > 0)`))
	place := `JSON.stringify([` + cursor + `.id, Math.round(` + cursor + `.getBoundingClientRect().y), document.querySelector(".kind").open, String(getSelection())])`
	before := value[string](p, place)
	for turn := 4100; turn < 4600; turn++ {
		m.finish(turn)
	}
	m.publish(p.t)
	p.must(p.AwaitText(".pool", "2,600 of 5,000"))
	if after := value[string](p, place); after != before {
		p.t.Errorf("an update has turned %s into %s", before, after)
	}

	p.must(p.Press("/", "failed"))
	p.must(p.Await(`document.querySelectorAll("#found [role=option]").length == 2`))
	second := value[string](p, `document.querySelector("#found-1 b").innerText`)
	p.must(p.Press(kb.ArrowDown, kb.Enter))
	p.must(p.AwaitText("#node", second, "Failed", "exited 1", "fetching kubelet v1.34.3"))
	p.must(p.Await(`(scrollTo(0, 0), true)`))
	p.save("5000-failed")
	p.must(p.Click("[data-name=" + inTurn(done) + "]"))
	p.must(p.AwaitText("#node", inTurn(done), "BudgetExhausted", "waits for pod shop/web-60", "Readiness probe failed", "kubectl describe pod -n shop web-60"))
	p.must(p.Await(`(scrollTo(0, 0), true)`))
	p.save("5000-chain")
	p.must(p.Await(`location.hash = "#node=<b>absent"`))
	p.must(p.AwaitText("#node", "<b>absent", "no node of this name"))
}
