<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-63" speed="1Gf" core="64"
           bw="25GBps" lat="0.5us" loopback_bw="100GBps" loopback_lat="0.1us"/>
  <!-- slowdown -->
</platform>
