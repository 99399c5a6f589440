# Packs the tree of "make install" as an archive, and as a Debian package.

VERSION := $(shell sed -n 's/^const version = "\(.*\)"/\1/p' cmd/sluice/version.go)
ARCH = $(shell $(GO) env GOARCH)
staged = $(BUILD)/staged-$@
pages = README.md CHANGELOG.md $(filter-out %.go,$(wildcard docs/*.* docs/internals/*))

.PHONY: dist deb

dist: all
	rm -rf $(staged)
	$(MAKE) install DESTDIR=$(staged) PREFIX=/sluice-$(VERSION)
	cp --parents $(pages) $(staged)/sluice-$(VERSION)
	tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner \
	    --file $(BUILD)/sluice-$(VERSION)-linux-$(ARCH).tar.gz --directory $(staged) sluice-$(VERSION)

# The tree keeps to a folder of its own, so that it lives beside Debian's MPICH and Open MPI, which have the same names.
deb: all
	rm -rf $(staged)
	$(MAKE) install DESTDIR=$(staged) PREFIX=/usr/lib/sluice
	cd $(staged)/usr && mv lib/sluice/share share && rm share/man/man1/mpi* && gzip -9n share/man/man1/* && \
	    mv share/zsh/site-functions share/zsh/vendor-completions
	install -d $(staged)/DEBIAN $(staged)/usr/bin $(staged)/usr/share/doc/sluice
	ln -s ../lib/sluice/bin/sluice $(staged)/usr/bin/sluice
	cp --parents $(pages) $(staged)/usr/share/doc/sluice
	sed "s/@VERSION@/$(VERSION)/; s/@ARCH@/$(ARCH)/; s/@GLIBC@/$$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)/" \
	    install/control.in >$(staged)/DEBIAN/control
	chmod -R u=rwX,go=rX $(staged)
	dpkg-deb --root-owner-group -Zgzip --build $(staged) $(BUILD)/sluice_$(VERSION)_$(ARCH).deb
