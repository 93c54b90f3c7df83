package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

const (
	// reviewEvery is how long an accepted token is not reviewed again.
	reviewEvery = time.Minute
	// acceptUnreviewedFor is how long an accepted token keeps working while no review can be had.
	// lbhealth guards its clusters through an outage of the management cluster, and its alerts must work then too.
	acceptUnreviewedFor = time.Hour
	// reviewTimeout leaves a scrape time to finish within Prometheus' default of 10 s.
	reviewTimeout = 3 * time.Second
	// reviewsPerSecond bounds the load that strangers can put on the management cluster through us.
	reviewsPerSecond = 10
)

// metricsAuth lets a request through if the management cluster says that its bearer token may get /metrics.
type metricsAuth struct {
	next     http.Handler
	tokens   authentication.TokenReviewInterface
	access   authorization.SubjectAccessReviewInterface
	log      *slog.Logger
	warnings rate.Sometimes

	mu sync.Mutex
	// accepted holds when each token, by its hash, last passed a review. Refused ones are not kept, so strangers cannot fill it.
	accepted map[[sha256.Size]byte]time.Time
}

func newMetricsAuth(kube *rest.Config, log *slog.Logger, next http.Handler) (*metricsAuth, error) {
	kube = rest.CopyConfig(kube)
	kube.QPS, kube.Burst = reviewsPerSecond, 2*reviewsPerSecond
	tokens, err := authentication.NewForConfig(kube)
	if err != nil {
		return nil, err
	}
	access, err := authorization.NewForConfig(kube)
	if err != nil {
		return nil, err
	}
	return &metricsAuth{
		next: next, tokens: tokens.TokenReviews(), access: access.SubjectAccessReviews(),
		log: log, warnings: rate.Sometimes{Interval: time.Minute}, accepted: map[[sha256.Size]byte]time.Time{},
	}, nil
}

func (a *metricsAuth) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusUnauthorized
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && token != "" {
		status = a.decide(r.Context(), token)
	}
	switch status {
	case http.StatusOK:
		a.next.ServeHTTP(w, r)
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send a bearer token that the management cluster accepts", status)
	case http.StatusForbidden:
		http.Error(w, "this token's user may not get the non-resource URL /metrics", status)
	default:
		http.Error(w, "the management cluster could not review the token; lbhealth's log says why", status)
	}
}

// decide returns the HTTP status that a token earns, from an earlier review if that will do.
func (a *metricsAuth) decide(ctx context.Context, token string) int {
	hash := sha256.Sum256([]byte(token))
	a.mu.Lock()
	age := time.Since(a.accepted[hash])
	a.mu.Unlock()
	if age < reviewEvery {
		return http.StatusOK
	}
	status, err := a.review(ctx, token)
	if err != nil {
		a.warnings.Do(func() { a.log.Warn("cannot review a token for /metrics", "error", err) })
		if age < acceptUnreviewedFor {
			return http.StatusOK
		}
		return http.StatusServiceUnavailable
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.accepted, func(other [sha256.Size]byte, at time.Time) bool {
		return other == hash || time.Since(at) >= acceptUnreviewedFor
	})
	if status == http.StatusOK {
		a.accepted[hash] = time.Now()
	}
	return status
}

// review asks the management cluster whose token this is, and whether that user may get /metrics.
func (a *metricsAuth) review(ctx context.Context, token string) (status int, err error) {
	// A caller that hangs up must not be able to spoil its own review, and so keep a withdrawn right.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	who, err := a.tokens.Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("create a TokenReview: %w", err)
	}
	if !who.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := who.Status.User
	question := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/metrics"},
	}
	for key, value := range user.Extra {
		question.Extra[key] = authorizationv1.ExtraValue(value)
	}
	answer, err := a.access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("create a SubjectAccessReview: %w", err)
	}
	if !answer.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
