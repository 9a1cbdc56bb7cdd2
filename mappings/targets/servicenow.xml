<?xml version="1.0" encoding="UTF-8"?>
<!--
  What is written to ServiceNow, and under which names. docs/servicenow.md has the fields, and docs/cmdb.md each element.
  Columns that are not named here are left alone. An edit takes effect with "cmdb-bridge plan TARGET" and its option to apply.
-->
<servicenow xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="cmdb.xsd" junk="omitted">
  <!-- A type includes its subclasses. A new record gets the class below, and one that was there keeps its own. -->
  <class name="Device" type="cmdb_ci_computer">
    <missing field="install_status" value="100" returned="1"/>
    <field name="sys_class_name" write="on-create"
           value="Root['SubType'] ==~ /(?i).*(laptop|notebook|desktop|workstation|tablet|phone).*|pc|client/ ? 'cmdb_ci_computer'
                  : Root['OsName'] ==~ /(?i).*\besxi?\b.*/ ? 'cmdb_ci_esx_server'
                  : Root['OsName'] ==~ /(?i).*windows.*server.*/ ? 'cmdb_ci_win_server'
                  : [Root['OsType'], Root['OsName']].join(' ') ==~ /(?i).*(linux|ubuntu|debian|centos|red ?hat|rhel|suse|sles).*/ ? 'cmdb_ci_linux_server'
                  : Root['OsName'] ==~ /(?i).*(\baix\b|solaris|sunos|hp-ux|bsd).*/ ? 'cmdb_ci_unix_server'
                  : Root['SubType'] ==~ /(?i).*server.*/ ? 'cmdb_ci_server' : 'cmdb_ci_computer'"/>
    <field name="correlation_id" write="on-create" value="'cmdb-bridge'"/>

    <!-- Of two fields that hold one identifier, a record is recognised by the first that has a value. -->
    <field name="fqdn" from="HostName" write="if-empty" value="Root['HostName']?.toString()?.find(/^[^.]+\..+$/)"/>
    <field name="name" from="HostName" write="if-empty"
           value="Root['HostName'] ?: Root['DisplayLabel']?.toString()?.take(200) ?: Root['SerialNumber'] ?: Root['AssetTag']
                  ?: Root['CloudInstanceId'] ?: Root['BiosUuid'] ?: [Root['MacAddresses']].flatten().first()
                  ?: Root['GlobalId']"/>
    <field name="dns_domain" from="DomainName"/>
    <field name="serial_number" from="SerialNumber"/>
    <field name="serial:system" from="SerialNumber"/>
    <field name="serial:uuid" from="BiosUuid"/>
    <field name="asset_tag" from="AssetTag"/>

    <field name="short_description" from="Description" write="if-empty"/>
    <field name="os" from="OsName"/>
    <field name="os_version" from="OsVersion"/>
    <field name="ram" from="MemorySize" datatype="INTEGER"/>
    <field name="virtual" datatype="BOOLEAN"
           value="(Root['CloudInstanceId'] || Root['SubType'] ==~ /(?i)vm|virtual.*/ || Root['SerialNumber'] ==~ /(?i)vmware-.*/
                   || Root['Vendor'] ==~ /(?i)vmware|qemu|xen|innotek gmbh|parallels.*/
                   || Root['Model'] ==~ /(?i).*virtual (machine|platform).*|vmware.*|kvm|hvm domu|google compute engine/) ? true : null"/>
    <field name="environment" from="Environment" write="if-empty"/>

    <field name="manufacturer" from="Vendor" write="if-empty"><lookup type="core_company" by="name"/></field>
    <field name="model_id" from="Model" write="if-empty"><lookup type="cmdb_model" by="name"/></field>
    <field name="location" from="Location" write="if-empty"><lookup type="cmn_location" by="name"/></field>
    <field name="owned_by" from="Owner" write="if-empty"><lookup type="sys_user" by="user_name email name"/></field>
    <field name="support_group" from="SupportGroup" write="if-empty"><lookup type="sys_user_group" by="name"/></field>

    <sub-records name="network_adapters" from="NetworkCards" keep-others="true">
      <field name="mac_address" from="MacAddress" from-list="MacAddresses"/>
      <field name="name" from="Name" max-length="255"/>
    </sub-records>
    <sub-records name="ip_addresses" from="IpAddresses" keep-others="true">
      <field name="ip_address" from="IpValue" from-list="IpAddresses"/>
    </sub-records>
  </class>

  <class name="SystemElement" type="cmdb_ci_appl">
    <missing field="install_status" value="100" returned="1"/>
    <field name="correlation_id" write="on-create" value="'cmdb-bridge'"/>
    <field name="name" from="DisplayLabel" write="if-empty"/>
    <!-- ServiceNow tells the applications of a host apart by these two, and takes none without them. -->
    <field name="running_process_command" write="on-create" value="Root['DisplayLabel'] ?: Root['GlobalId']"/>
    <field name="running_process_key_parameters" write="on-create"
           value="[Root['InstanceName'], Root['Version']].findAll { it }.join(' ') ?: null"/>
    <field name="version" from="Version"/>
    <field name="tcp_port" write="if-empty" value="[Root['Port']].flatten().findAll { it }.join(',') ?: null"/>
    <field name="short_description" from="Description" write="if-empty"/>
    <field name="environment" from="Environment" write="if-empty"/>
    <field name="manufacturer" from="Vendor" write="if-empty"><lookup type="core_company" by="name"/></field>
    <field name="owned_by" from="Owner" write="if-empty"><lookup type="sys_user" by="user_name email name"/></field>
    <field name="support_group" from="SupportGroup" write="if-empty"><lookup type="sys_user_group" by="name"/></field>
  </class>

  <class name="ServiceComponent" type="cmdb_ci_service">
    <missing field="install_status" value="100" returned="1"/>
    <field name="sys_class_name" write="on-create" value="'cmdb_ci_service_technical'"/>
    <field name="correlation_id" write="on-create" value="'cmdb-bridge'"/>
    <field name="name" from="DisplayLabel" write="if-empty" value="Root['DisplayLabel'] ?: Root['GlobalId']"/>
    <field name="short_description" from="Description" write="if-empty"/>
    <field name="environment" from="Environment" write="if-empty"/>
    <field name="owned_by" from="Owner" write="if-empty"><lookup type="sys_user" by="user_name email name"/></field>
    <field name="support_group" from="SupportGroup" write="if-empty"><lookup type="sys_user_group" by="name"/></field>
  </class>

  <class name="ActualService" type="cmdb_ci_service">
    <missing field="install_status" value="100" returned="1"/>
    <field name="sys_class_name" write="on-create" value="'cmdb_ci_service_business'"/>
    <field name="correlation_id" write="on-create" value="'cmdb-bridge'"/>
    <field name="name" from="DisplayLabel" write="if-empty" value="Root['DisplayLabel'] ?: Root['GlobalId']"/>
    <field name="short_description" from="Description" write="if-empty"/>
    <field name="environment" from="Environment" write="if-empty"/>
    <field name="owned_by" from="Owner" write="if-empty"><lookup type="sys_user" by="user_name email name"/></field>
    <field name="support_group" from="SupportGroup" write="if-empty"><lookup type="sys_user_group" by="name"/></field>
  </class>

  <!-- "from" is the parent. A relation that no line covers is not sent. -->
  <relation type="RunsOn" from="SystemElement" to="Device" name="Runs on::Runs"/>
  <relation type="RunsOn" from="Device" to="Device" name="Hosted on::Hosts"/>
  <relation type="Contains" from="ServiceComponent" to="Device" name="Depends on::Used by"/>
  <relation type="Contains" from="ServiceComponent" to="SystemElement" name="Depends on::Used by"/>
  <relation type="Contains" from="ActualService" to="ServiceComponent" name="Depends on::Used by"/>
  <relation type="Uses" from="ServiceComponent" to="ActualService" name="Depends on::Used by"/>
  <relation type="Uses" from="ActualService" to="ActualService" name="Depends on::Used by"/>
</servicenow>
