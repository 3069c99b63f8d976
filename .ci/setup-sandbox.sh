# Installs bubblewrap and libseccomp, and fails if it cannot start a sandbox on this machine.
if ! command -v bwrap >/dev/null || ! /sbin/ldconfig -p | grep libseccomp.so.2 >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap libseccomp2
fi
bwrap --unshare-all --unshare-user --disable-userns --ro-bind / / --proc /proc true
