package soak

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"thinkwire/cli"
	"thinkwire/proxytest"
)

const (
	memoryLimitMiB  = 512
	descriptorLimit = 1024
	asProxy         = "THINKWIRE_SOAK_PROXY"
)

// TestMain also serves as the proxy's main, which so has the race detector whenever the test has.
func TestMain(m *testing.M) {
	if os.Getenv(asProxy) != "" {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, syscall.SIGUSR1)
		go reportFootprints(asked)
		cli.Main("soak")
	}
	log.SetOutput(io.Discard) // the client tells of each idle connection that the proxy evicts
	m.Run()
}

type footprint struct{ goroutines, descriptors, heapKiB int }

func reportFootprints(asked <-chan os.Signal) {
	for range asked {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		descriptors, _ := os.ReadDir("/proc/self/fd")
		fmt.Println(runtime.NumGoroutine(), len(descriptors), stats.HeapAlloc>>10)
	}
}

// A process is the proxy, as a program of its own.
type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	url      string
	folder   string
	upstream string
	stdout   io.Reader
	logs     proxytest.Buffer
	logStall sync.Mutex // while it is held, standard error is not read
}

func startProcess(t *testing.T, upstream string) *process {
	p := &process{t: t, folder: t.TempDir(), upstream: upstream}
	p.configure(0)
	p.cmd = exec.Command("sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, descriptorLimit), "sh", os.Args[0], "--config", p.path("proxy.yaml"))
	// Not everyone may make a cgroup. This is the soft limit that the proxy would set in one.
	p.cmd.Env = append(os.Environ(), asProxy+"=1", fmt.Sprintf("GOMEMLIMIT=%dMiB", memoryLimitMiB*9/10))
	p.cmd.Stderr, p.cmd.SysProcAttr = p, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var err error
	p.stdout, err = p.cmd.StdoutPipe()
	must(t, err)
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		if _ = p.cmd.Process.Kill(); t.Failed() {
			logs := p.logs.String()
			t.Logf("the proxy's log ends:\n%s", logs[max(len(logs)-4000, 0):])
		}
	})
	listening := regexp.MustCompile(`msg=listening url=(\S+) `)
	proxytest.Eventually(t, "the proxy listens", func() bool { return listening.MatchString(p.logs.String()) })
	p.url = listening.FindStringSubmatch(p.logs.String())[1]
	return p
}

func (p *process) Write(log []byte) (int, error) {
	p.logStall.Lock()
	defer p.logStall.Unlock()
	return p.logs.Write(log)
}

func (p *process) path(name string) string { return filepath.Join(p.folder, name) }

// configure writes a config file whose upstream differs in every other round.
func (p *process) configure(round int) {
	settings := fmt.Sprintf("listen: 127.0.0.1:0\nusage_log: %s\nupstream: {url: %q, stall_timeout: 3s, connect_timeout: %ds}\n",
		p.path(usageLog), p.upstream, 5+round/2)
	must(p.t, os.WriteFile(p.path("next.yaml"), []byte(settings), 0o600))
	must(p.t, os.Rename(p.path("next.yaml"), p.path("proxy.yaml")))
}

func (p *process) signal(s syscall.Signal) { must(p.t, p.cmd.Process.Signal(s)) }

// lower sets a soft limit, and returns what undoes that.
func (p *process) lower(resource int, to uint64) (restore func()) {
	var was unix.Rlimit
	must(p.t, unix.Prlimit(p.cmd.Process.Pid, resource, nil, &was))
	must(p.t, unix.Prlimit(p.cmd.Process.Pid, resource, &unix.Rlimit{Cur: to, Max: was.Max}, nil))
	return func() { must(p.t, unix.Prlimit(p.cmd.Process.Pid, resource, &was, nil)) }
}

// metric returns the sum of the series of that name that have the label.
func (p *process) metric(name, label string) (sum int64) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: proxytest.Patience}
	response, err := client.Get(p.url + "/thinkwire/metrics")
	must(p.t, err)
	for line := range strings.Lines(proxytest.Read(response).Body) {
		if strings.HasPrefix(line, "thinkwire_"+name) && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			must(p.t, err)
			sum += int64(value)
		}
	}
	return sum
}

func (p *process) footprint() (f footprint) {
	p.signal(syscall.SIGUSR1)
	_, err := fmt.Fscanln(p.stdout, &f.goroutines, &f.descriptors, &f.heapKiB)
	must(p.t, err)
	return f
}

// stop drains the process, and returns the most memory that it ever had.
func (p *process) stop() (peakMiB int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(p.t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kiB int
	_, err = fmt.Sscan(peak, &kiB)
	must(p.t, err)
	p.signal(syscall.SIGTERM)
	must(p.t, p.cmd.Wait())
	return kiB >> 10
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
