package manifest

// Outline is as much of a policy as says whose it is. That can often be read even from an invalid one.
type Outline struct {
	Name string
	// Namespace is empty if the policy names none.
	Namespace string
	// Kind is that of the target.
	Kind string
}

// Outline returns the policy's own.
func (h HPA) Outline() Outline {
	return Outline{Name: h.Metadata.Name, Namespace: h.Metadata.Namespace, Kind: h.Spec.ScaleTargetRef.Kind}
}

// Outline returns that of the policy inside the carrier.
func (c Carrier) Outline() Outline {
	return Outline{Name: c.PolicyName(), Namespace: c.Namespace, Kind: c.Kind}
}

// Key returns the policy's namespace and name.
func (o Outline) Key() Key { return Metadata{Namespace: o.Namespace, Name: o.Name}.Key() }

// addInvalid leaves out a policy whose mistake is in its namespace.
func (s *Set) addInvalid(hpa HPA) {
	outline := hpa.Outline()
	outline.Name = FitName(outline.Name)
	if outline.Namespace == "" || validNamespace.MatchString(outline.Namespace) {
		s.Invalid = append(s.Invalid, outline)
	}
}
