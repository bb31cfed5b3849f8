package proxy

import (
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/upstream"
)

// refusalTime is within what a server turns a request away. An error that names no
// addition and takes longer may have come after a generation, which is not made twice.
const refusalTime = 2 * time.Second

// attempt sends a request. If the backend refuses it, and what the proxy added may be
// why, it is sent again without that. It returns the body of a last reply that is an error.
func (x *exchange) attempt(session *backend.Session, request *codec.Request, content []byte) (problem []byte, _ *body) {
	var withdrawn []backend.Addition
	for {
		began, added := time.Now(), request.Codec.Additions()
		x.startRun(request)
		if err := x.send(upstream.Request{Body: content}, nil); err != nil {
			return nil, x.fail(outcomeUpstreamError, upstreamFailure(err))
		}
		status := x.reply.Header().StatusCode()
		if status/100 == 2 {
			// Only a request that is served shows the refusal not to have been the client's fault.
			if len(withdrawn) > 0 {
				session.RememberRefusal(request.Shape, withdrawn)
			}
			return nil, nil
		}
		problem, err := x.readProblem()
		if err != nil {
			return nil, x.fail(outcomeUpstreamError, upstreamFailure(err))
		}
		blamed := backend.Blamed(added, problem)
		switch {
		case len(added) == 0, !isInvalid(status) && (status != fasthttp.StatusInternalServerError || len(blamed) == 0):
			return problem, nil
		case quotesMarker(problem, request.Format), isTooLong(problem):
			return problem, nil
		case len(blamed) > 0:
			session.Withdraw(blamed)
			withdrawn = append(withdrawn, blamed...)
		case time.Since(began) > refusalTime:
			return problem, nil
		default:
			session.WithdrawAll()
			withdrawn = append(withdrawn, likeliest(added)...)
		}
		if content, err = x.encode(request, nil); err != nil && len(blamed) > 0 {
			return nil, x.fail(outcomeRefused, refusal(err))
		} else if err != nil {
			return problem, nil
		}
		x.reply.Close()
	}
}

// likeliest returns the additions to do without from now on, when the backend has not
// said which it minds. Nearly every server takes the ask for usage, so that gets another trial.
func likeliest(added []backend.Addition) []backend.Addition {
	if len(added) == 1 {
		return added
	}
	return slices.DeleteFunc(slices.Clone(added), func(a backend.Addition) bool { return a == backend.AddedUsage })
}

func (x *exchange) readProblem() ([]byte, error) {
	source, err := x.decoded()
	if err != nil {
		return nil, err
	}
	return x.readWhole(source)
}

func isInvalid(status int) bool {
	return status == fasthttp.StatusBadRequest || status == fasthttp.StatusUnprocessableEntity
}
