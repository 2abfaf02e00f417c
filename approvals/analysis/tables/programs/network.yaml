# Programs that talk to other machines, or show and change the network.
curl:
  operands: url
  options: >
    -sSLfIivkgNq46# -m= -A=literal -r= -H=http_header -X=http_method -w=write_out -oDc=output -OJ:write -dFT=:send -ub=:send
    --silent --show-error --location --fail --fail-with-body --head --include --verbose --insecure --compressed --globoff
    --http1.1 --http2 --ipv4 --ipv6 --no-progress-meter --no-buffer --max-time= --connect-timeout= --retry= --retry-delay=
    --max-redirs= --user-agent=literal --header=http_header --request=http_method --write-out=write_out --url=url
    --output=output --dump-header=output --cookie-jar=output --remote-name:write --data=:send --data-raw=:send
    --data-binary=:send --data-urlencode=:send --json=:send --form=:send --upload-file=:send --user=:send
wget:
  does: write
  operands: url
  options: >
    --spider:read -O=output:read --output-document=output:read -qSv -Tt= --quiet --server-response --timeout= --tries=
    --no-check-certificate -P=output -cr:write --post-data=:send --post-file=:send --method=http_method
http https xh nc ncat netcat socat telnet ftp nmap grpcurl ab wrk hey: {does: send, options: "*", operands: host text}
mail mailx sendmail mutt msmtp swaks: {does: send, options: "* -saAr="}
wall write notify-send lp lpr: send
ping ping6: {options: -46nqvDOa -cWwitsI=, operands: host}
traceroute traceroute6 tracepath mtr: {options: -46nrITUb -mqpc= -w --report, operands: host}
ssh-keyscan: {options: -H46 -tpT=, operands: host}
dig: {options: -46 -tpc= -xq=host, operands: host}
host nslookup whois drill: {options: "*", operands: host}
ss: {options: "* -K:delete --kill:delete -D=output --diag=output"}
arp: {options: -anve -i= -d:delete -s:write}
route: {does: read, options: -nev46, commands: {get: read, add change: write, del delete flush: delete}}
ifconfig iwconfig: {options: -asv, operands: text changed}
ethtool: {options: -iSkgacl, operands: text changed}
ip:
  style: words
  options: -4 -6 -s -d -o -j -p -c -h -br -brief -json -pretty -color -stats -details -oneline
  commands:
    a addr address l link r ro route n neigh neighbor neighbour rule maddr netns tunnel:
      does: read
      commands: {show sh list ls get: read, add set change replace append: write, del delete flush: delete}
iptables ip6tables:
  does: write
  options: -LS:read --list:read --list-rules:read -nvx -t= --table= --line-numbers --numeric --verbose -FDX:delete --flush:delete -AIPNRZ:write
iptables-save ip6tables-save: {options: -c -t=}
nft: {options: -anj, commands: {list: {operands: name}, add insert: write, delete flush: delete}}
ufw: {commands: {status show version: read, app: {commands: {list info: read}}, allow deny limit reject enable disable reload default: write, delete reset: delete}}
firewall-cmd:
  options: >
    --state --list-all --list-all-zones --list-ports --list-services --list-rich-rules --get-zones --get-active-zones
    --get-default-zone --get-services --zone= --permanent --reload:write
nmcli:
  does: read
  everywhere: -tpa -fg= --active --terse -s:secret --show-secrets:secret
  commands:
    g general c con connection d dev device r radio n networking:
      does: read
      commands: {show status: read, wifi: {does: read, commands: {list: read}}, up down add modify on off: write, delete: delete}
