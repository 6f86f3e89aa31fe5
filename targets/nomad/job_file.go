package nomad

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// jobFile is a job as its file has it. Only Nomad can evaluate an expression, so any value in it may be unknown.
type jobFile struct {
	tree.Field
	id backend.JobID
	// lines are the file's text.
	lines []string
}

// Defines implements [driver.Surveyor].
func (*nomadDriver) Defines(file tree.File) bool {
	return file.IsHCL && len(file.Documents) > 0 && len(blocks(file.Documents[0], "job")) > 0
}

// jobFilesInFolder includes a file that cannot be parsed only if its name says that it is a job.
func (d *nomadDriver) jobFilesInFolder() (files []tree.File) {
	isHCL := func(name string) bool {
		return slices.Contains([]string{".hcl", ".nomad"}, strings.ToLower(filepath.Ext(name)))
	}
	for file := range driver.FilesInFolder(isHCL) {
		isBrokenJob := file.Problems != nil && strings.Contains(file.Name, ".nomad")
		if isBrokenJob || d.Defines(file) {
			files = append(files, file)
		}
	}
	return files
}

// DiscoverInFolder implements [driver.FolderDiscoverer]. The feed reads each policy from the job as Nomad holds it.
func (d *nomadDriver) DiscoverInFolder() (carriers []string) {
	if discover := d.config.Discover; discover != nil && !*discover {
		return nil
	}
	for _, file := range d.jobFilesInFolder() {
		jobs, _ := d.readJobs(file) // A file with a mistake shows no policy, and `hpad init` reports it.
		for _, job := range jobs {
			if !slices.ContainsFunc(blocks(job.Value, "group"), func(group tree.Field) bool { return hpaOf(group.Value) != nil }) {
				continue
			}
			carriers = append(carriers, file.Name)
			d.folderJobs = append(d.folderJobs, job.id)
		}
	}
	return slices.Compact(carriers)
}

func hpaOf(group *tree.Node) *tree.Node { return group.Get("scaling", "policy", "hpa") }

// readJobs fails for a job whose ID or namespace is unknown, since a guess could name another job.
func (d *nomadDriver) readJobs(file tree.File) (jobs []jobFile, err error) {
	if err := file.Problems.Err(); err != nil {
		return nil, err
	}
	if err := manifest.FillVariables(file.Documents[0]).Err(); err != nil {
		return nil, err
	}
	lines := strings.Split(string(file.Text), "\n")
	for _, job := range blocks(file.Documents[0], "job") {
		var problems tree.Problems
		for _, key := range []string{"id", "namespace"} {
			if value := job.Value.Get(key); isExpression(value) {
				problems.Errorf(value.Pos, key, "only Nomad can evaluate this expression: write the value, or give its variable a default")
			}
		}
		if problems != nil {
			err = errors.Join(err, problems.Err())
			continue
		}
		namespace := cmp.Or(job.Value.Get("namespace").String(), d.DefaultNamespace())
		if namespace == "" || namespace == api.AllNamespacesNamespace {
			namespace = api.DefaultNamespace
		}
		id := backend.JobID{Namespace: namespace, Name: cmp.Or(job.Value.Get("id").String(), job.Key)}
		jobs = append(jobs, jobFile{job, id, lines})
	}
	return jobs, err
}

// spec returns the job as Nomad would register it, as far as the agent's rules read it. An unknown count is 0.
func (j jobFile) spec() backend.Spec {
	spec := backend.Spec{Type: cmp.Or(j.Value.Get("type").String(), api.JobTypeService)}
	for _, block := range blocks(j.Value, "group") {
		group := backend.Group{Name: block.Key, Count: 1}
		scaling := block.Value.Get("scaling")
		// Each of the count and the scaling block's min is the default of the other.
		if count := cmp.Or(block.Value.Get("count"), scaling.Get("min")); count != nil {
			group.Count = number(count)
		}
		if scaling != nil {
			group.Scaling = &backend.Scaling{
				Min:       number(scaling.Get("min")),
				Max:       number(scaling.Get("max")),
				Enabled:   scaling.Get("enabled").String() != "false",
				HasChecks: scaling.Get("policy", "check") != nil,
				HasHPA:    hpaOf(block.Value) != nil,
			}
		}
		spec.Groups = append(spec.Groups, group)
	}
	return spec
}

// written returns a text with any variables left in it, since "postgres:${var.version}" says enough. It is "" for any other expression.
func (j jobFile) written(node *tree.Node) string {
	if !isExpression(node) {
		return node.String()
	}
	line := []rune(j.lines[node.Pos.Line-1])
	rest, isText := strings.CutPrefix(string(line[min(node.Pos.Column-1, len(line)):]), `"`)
	if !isText {
		return ""
	}
	text, _, _ := strings.Cut(rest, `"`)
	return text
}

// blocks returns the blocks of a type that have one label. Each has its label as the key, and its body as the value.
func blocks(parent *tree.Node, blockType string) (found []tree.Field) {
	for _, block := range parent.All(blockType) {
		if labels := block.Value.Fields; block.Value.IsBlock && len(labels) == 1 && labels[0].Value.Kind == tree.Object {
			found = append(found, labels[0])
		}
	}
	return found
}

func isExpression(node *tree.Node) bool { return node != nil && node.Kind == tree.Expression }

// number returns 0 for a value that is missing or unknown.
func number(node *tree.Node) int {
	n, _ := strconv.Atoi(node.String())
	return n
}
