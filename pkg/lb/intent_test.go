package lb

import "testing"

func TestEveryIntentHasARow(t *testing.T) {
	for i := NoIntent + 1; i < intentCount; i++ {
		if i.Info().Action == "" {
			t.Errorf("intent %d has no row in the table of intent.go", i)
		}
	}
}
