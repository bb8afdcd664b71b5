//! Where a run's server may listen: a loopback port and a folder for sockets that no other run has.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;

use nix::sys::socket::{Shutdown, shutdown};

use crate::Sandbox;
use crate::command::Variables;
use crate::error::{Error, Result};
use crate::scratch::Scratch;
use crate::user::User;

/// A socket's whole path may have 107 bytes. This leaves 40 for its name.
const LONGEST_FOLDER_BYTES: usize = 66;
const SHORT_PARENT: &str = "/tmp";
const PORTS_TRIED: usize = 1000;

/// A port that was free, and that no lastwrite on this machine gives to another run while this lives.
pub(crate) struct Port {
    pub(crate) number: u16,
    _lease: UnixDatagram,
}

impl Port {
    pub(crate) fn lease() -> Result<Self> {
        let leased = (0..PORTS_TRIED).map(|_| Self::try_one()).find(|port| !is_taken(port));
        leased.unwrap_or_else(Self::try_one).map_err(Error::cannot("find a free port on 127.0.0.1"))
    }

    fn try_one() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let number = listener.local_addr()?.port();
        // Closing would not free the port while another thread's new child has a copy of the descriptor.
        shutdown(listener.as_raw_fd(), Shutdown::Read)?;
        let name = SocketAddr::from_abstract_name(format!("lastwrite-port-{number}"))?;
        Ok(Self { number, _lease: UnixDatagram::bind_addr(&name)? })
    }
}

fn is_taken(port: &io::Result<Port>) -> bool {
    port.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
}

impl Sandbox {
    /// Gives the next run an empty folder for sockets and a new port, since the last may linger in `TIME_WAIT`.
    pub(crate) fn new_address(&mut self) -> Result<Port> {
        self.sockets.iter_mut().try_for_each(Scratch::clear_tmp)?;
        let (port, sockets) = (Port::lease()?, self.sockets.as_ref().unwrap_or(&self.scratch).tmp());
        let address =
            [("LASTWRITE_PORT".into(), port.number.to_string().into()), ("LASTWRITE_SOCKETS".into(), sockets.into())];
        self.variables = Variables::new(&[&self.added_variables[..], &address].concat())?;
        Ok(port)
    }
}

/// Another scratch directory to hold the sockets, if the path of `tmp` is too long for that.
pub(crate) fn room_for_sockets(tmp: &Path, user: Option<&User>) -> Result<Option<Scratch>> {
    let is_long = tmp.as_os_str().len() > LONGEST_FOLDER_BYTES;
    is_long.then(|| Scratch::under(Path::new(SHORT_PARENT), user)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leased_ports_differ_and_can_be_bound() {
        // Enough that the kernel, which thinks them all free, offers some of them twice.
        let ports: Vec<_> = (0..400).map(|_| Port::lease().unwrap()).collect();
        let numbers: std::collections::BTreeSet<_> = ports.iter().map(|port| port.number).collect();
        assert_eq!(numbers.len(), ports.len());
        TcpListener::bind((Ipv4Addr::LOCALHOST, ports[399].number)).unwrap();
    }
}
