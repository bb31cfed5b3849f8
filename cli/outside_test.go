package cli

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"thinkwire/proxytest"
)

const (
	exampleDir  = "../examples/mask_digits"
	examplePage = "../docs/writing-a-stage.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// runIn runs a program to its end, and returns what it printed. Go stays offline.
func runIn(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// outsideModule copies the example into a module of its own. That starts from
// thinkwire's requirements, as go mod tidy would need the network.
func outsideModule(t *testing.T) (dir string) {
	t.Helper()
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(exampleDir)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		write(t, filepath.Join(dir, name), read(t, filepath.Join(checkout, name)))
	}
	runIn(t, dir, "go", "mod", "edit", "-module=example.com/mask", "-require=thinkwire@v0.0.0", "-replace=thinkwire="+checkout)
	return dir
}

// serveBinary runs a built proxy until the test ends, and returns its URL.
func serveBinary(t *testing.T, binary string, args ...string) string {
	t.Helper()
	var said proxytest.Buffer
	cmd := exec.CommandContext(t.Context(), binary, append(args, "--listen", "127.0.0.1:0")...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &said
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended it
		t.Log(said.String())
	})
	listening := regexp.MustCompile(`msg=listening url=(\S+) `)
	proxytest.Eventually(t, "it listens", func() bool { return listening.MatchString(said.String()) })
	return listening.FindStringSubmatch(said.String())[1]
}

func TestAStageInAnotherModule(t *testing.T) {
	t.Parallel()
	dir, upstream := outsideModule(t), new(proxytest.Engine).Start(t).URL
	binary, config := filepath.Join(dir, "mask"), filepath.Join(dir, "proxy.yaml")
	runIn(t, dir, "go", "test", "-vet=off", ".")
	runIn(t, dir, "go", "build", "-buildvcs=false", "-o", binary, ".")

	report := runIn(t, dir, binary, "check", "--config", config, "--upstream", upstream)
	_, order, _ := strings.Cut(report, "stages:\n")
	order, _, _ = strings.Cut(order, "\n\n")
	if !strings.Contains(order, "4. mask_digits") || !strings.Contains(read(t, examplePage), order) {
		t.Errorf("%s does not show this order:\n%s", examplePage, report)
	}

	url := serveBinary(t, binary, "--config", config, "--upstream", upstream)
	got := proxytest.ParseChat(fetch(t, http.DefaultClient, url+"/v1/chat/completions", proxytest.Ask("<think>|1|</think>|It is 42.")))
	if got.Reasoning != "1" || got.Content != "It is **." || got.Count != 1 {
		t.Errorf("got %s", got.Body)
	}
}

func TestThePageShowsEachFileOfTheExample(t *testing.T) {
	files, err := os.ReadDir(exampleDir)
	if err != nil {
		t.Fatal(err)
	}
	page := read(t, examplePage)
	for _, file := range files {
		if !strings.Contains(page, "\n"+read(t, filepath.Join(exampleDir, file.Name()))+"```\n") {
			t.Errorf("%s does not show %s as it is", examplePage, file.Name())
		}
	}
}
