# `make image` builds the binary and then this. Nothing is pulled.

FROM scratch
ARG TARGETARCH
COPY dist/hpad-linux-$TARGETARCH /usr/bin/hpad
# A new volume takes its owner from this folder. It is no VOLUME, which would leave one behind after each run.
COPY --chown=65532:65532 dist/empty /var/lib/hpad
# A dry run keeps its history here.
COPY --chown=65532:65532 dist/empty /tmp
ENV PATH=/usr/bin HPAD_STATE_DIR=/var/lib/hpad
USER 65532:65532
HEALTHCHECK --interval=10s --timeout=5s CMD ["hpad", "health"]
ENTRYPOINT ["hpad"]
CMD ["agent"]
