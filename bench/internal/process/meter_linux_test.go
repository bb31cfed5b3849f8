package process

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const (
	workerVariable = "PROCESS_TEST_WORKER"
	workerCPU      = 100 * time.Millisecond
	workerMemory   = 32 << 20
)

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		work()
		return
	}
	goleak.VerifyTestMain(m)
}

// work uses CPU and memory when it reads a line, and stays until its input ends.
func work() {
	input := bufio.NewScanner(os.Stdin)
	fmt.Println("ready")
	input.Scan()
	memory := bytes.Repeat([]byte{1}, workerMemory)
	start, _ := CPU(os.Getpid())
	for now := start; now-start < workerCPU; {
		now, _ = CPU(os.Getpid())
	}
	fmt.Println("done")
	input.Scan()
	runtime.KeepAlive(memory)
}

func TestMeterIncludesDescendants(t *testing.T) {
	// The shell stays as an idle parent, like nginx's master process.
	parent := exec.Command("sh", "-c", `"$0"; exit`, os.Args[0])
	parent.Env = append(os.Environ(), workerVariable+"=1", "GORACE=atexit_sleep_ms=0")
	stdin, err := parent.StdinPipe()
	must(t, err)
	stdout, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	lines := bufio.NewScanner(stdout)
	lines.Scan()

	meter, err := NewMeter(parent.Process.Pid)
	must(t, err)
	stop, err := meter.Start()
	must(t, err)
	_, err = fmt.Fprintln(stdin)
	must(t, err)
	lines.Scan()
	cost, err := stop()
	must(t, err)
	if cost.CPU < workerCPU || cost.MemoryGrowth < workerMemory/2 {
		t.Errorf("got %+v, want %v and about %d bytes", cost, workerCPU, workerMemory)
	}

	stop, err = meter.Start()
	must(t, err)
	must(t, stdin.Close())
	must(t, parent.Wait())
	if cost, err := stop(); err == nil {
		t.Errorf("got %+v for a process that has ended", cost)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzParseStat(f *testing.F) {
	f.Add("nginx")
	f.Add("a) R 1 (b\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name))
		line := "7 (" + name + ") S 42 7 7 0 -1 4194304 100 0 0 0 1 2 0 0 20 0 1 0 555 999999 321 18446744073709551615\n"
		if got, ok := parseStat([]byte(line)); !ok || got != (stat{parent: 42, residentPages: 321}) {
			t.Errorf("got %+v, %v for %q", got, ok, line)
		}
	})
}
