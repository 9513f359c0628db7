FROM test/busybox
COPY . /action
RUN echo built >/action/made
ENV FROM_IMAGE=yes
ENTRYPOINT ["/action/main"]
