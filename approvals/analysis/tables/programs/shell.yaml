# The shell's own commands, and programs that run another command.
echo: {options: "*", operands: listed}
"true false : sleep wait exit return break continue shift pwd dirs popd times type which whereis whatis apropos help seq yes expr factor numfmt clear": read
cd pushd: {options: "*", operands: folder}
"test [": {options: "* -n= -z= -e= -f= -d= -s= -r= -w= -x= -L= -v:unknown -R:unknown", style: words}
printf: {options: "* -v:unknown", style: ordered, operands: printf_format listed}
read: {options: -rs -dnNptu=, operands: assignment}
export: {options: -n, operands: export, needs: export, otherwise: secret}
local declare typeset readonly: {options: -r, operands: assignment, needs: assignment, otherwise: secret}
unset: {options: -v, operands: assignment}
set: {does: secret, options: -euxvfE:read -o=shell_option:read, operands: none}
alias: {options: -p, operands: alias}
jobs: {options: -lnprs}
history: {options: -c:delete -d=:delete -awrns:write, operands: number}
umask: {options: -Sp, operands: changed}
ulimit: {options: -SHabcdefiklmnpqrstuvxPT, operands: changed}
printenv: {options: "-0", operands: variable, needs: variable, otherwise: secret}
shopt: {options: -squp, operands: shell_option}
hash: {options: -lt}
fc: {does: unknown, options: -l:read -nr}
compgen: {options: -abcdefgkuv, operands: none}
stty: {options: -ag --all, operands: changed}
screen: {commands: {-ls -list: {operands: none}}}
source . trap: unknown

sh bash dash zsh ksh ash:
  does: read
  everywhere: -eluxv -o=shell_option --login --noprofile --norc
  needs: shell
  commands:
    -c -lc -ec -xc -euc -exc -euxc: {operands: shell, needs: shell}
eval: {operands: script}
env: {options: -i0 -uC= --ignore-environment --null --unset= --chdir=, operands: environment, needs: environment, otherwise: secret}
sudo doas:
  options: -nHEk -ug= --user= --group= --non-interactive -l:read --list:read
  operands: environment
  needs: environment
  flags: privileged
su runuser: {options: -l --login -c=shell --command=shell, needs: shell, operands: text none, flags: privileged}
command: {options: -p, operands: command, commands: {-v -V: read}, does: read}
builtin exec busybox: {operands: command, needs: command}
nohup: {does: write, operands: command}
time: {options: -pvl -f= -o=output --verbose --portability --format= --output=output, operands: command}
timeout gtimeout: {options: -v -sk= --signal= --kill-after= --preserve-status --foreground --verbose, operands: number command}
nice: {options: -n= --adjustment=, operands: command}
ionice: {options: -t -cn=, operands: command}
stdbuf: {options: -ioe= --input= --output= --error=, operands: command}
setsid: {options: -fw, operands: command}
chroot flock: {does: unknown, options: "*", operands: path command}
strace ltrace nsenter unshare parallel at batch systemd-run: unknown
watch:
  options: -tbegcpw -d? -n= --interval= --differences --no-title --color --beep --errexit --chgexit --precise
  operands: script
xargs:
  options: >
    -0rtpxo -nLPsdE= -a=file -IJ=placeholder -i?placeholder -l? --null --no-run-if-empty --verbose --max-args= --max-procs=
    --max-chars= --max-lines? --delimiter= --arg-file=file --replace?placeholder --interactive --exit
  operands: each
ssh:
  options: -46CnqTtvx -pli= -J=host -o=ssh_option -V:read
  operands: host script
  needs: script
  flags: remote
tmux:
  options: -V:read -LS=
  commands:
    ls list-sessions list-windows list-panes list-clients list-keys has-session: {options: -as -t=, operands: none}
    capture-pane: {does: write, options: -eJ -tSE= -p:read, operands: none}
    kill-*: delete
    new new-* send send-keys: write
